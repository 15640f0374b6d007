-- Locks on names that have no row of their own yet. A transaction inserts its keys and deletes them again, so that
-- another with the same key waits for its end. Advisory locks would run out of shared memory on a large batch.
CREATE UNLOGGED TABLE key_locks (
  key bigint PRIMARY KEY
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);

-- How many JSON values a body holds, which is what it costs in memory. Null in rows of earlier releases.
ALTER TABLE spans ADD COLUMN items integer;
ALTER TABLE changes ADD COLUMN items integer;

-- Where several runs share a trace: the spans that are this run's. Null where the whole trace is.
ALTER TABLE run_traces ADD COLUMN span_ids text[],
  -- Writes whose span has not come may be this run's.
  ADD COLUMN takes_strays boolean NOT NULL DEFAULT true;

-- Work that fails by itself is put off, with the reason, while the rest goes on.
ALTER TABLE dirty_traces ADD COLUMN problem text;
ALTER TABLE run_queue ADD COLUMN problem text,
  -- Since the last release: how often the run was claimed, and how often it was then judged alone. They grow where
  -- the nodes that take it die.
  ADD COLUMN claims integer NOT NULL DEFAULT 0,
  ADD COLUMN tries_alone integer NOT NULL DEFAULT 0;

-- Every argument that a production call has had, as a dotted path. The empty path stands for the tool itself.
CREATE TABLE tool_arguments (
  agent text NOT NULL,
  tool text NOT NULL,
  path text NOT NULL,
  PRIMARY KEY (agent, tool, path)
);

-- Every table that a production run has changed, as runs name it.
CREATE TABLE known_tables (
  name text PRIMARY KEY,
  source text NOT NULL
);
