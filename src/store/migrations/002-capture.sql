-- A watched database: who captures it, and how far. Times in milliseconds are by that database's clock.
CREATE TABLE sources (
  name text COLLATE "C" PRIMARY KEY,
  -- Names this store's connection to the slot, so that a node ends only a connection of its own kind.
  reader uuid NOT NULL DEFAULT gen_random_uuid(),
  holder text,
  leased_until timestamptz NOT NULL DEFAULT '-infinity',
  problem text,
  generation integer NOT NULL DEFAULT 0,
  -- The watermark. Null until capture has begun.
  cursor text,
  mark numeric,
  at_ms bigint,
  -- Each table in the journal, with the time from which all its changes are there. "*" stands for every table.
  journal_since jsonb NOT NULL DEFAULT '{}',
  journal_pruned_ms bigint NOT NULL DEFAULT 0
) WITH (fillfactor = 20);

-- Times in which a source's changes may have been lost. The first is the time before capture began.
CREATE TABLE source_gaps (
  source text COLLATE "C" NOT NULL REFERENCES sources ON DELETE CASCADE,
  generation integer NOT NULL,
  from_ms bigint NOT NULL,
  to_ms bigint NOT NULL,
  reason text NOT NULL,
  PRIMARY KEY (source, generation)
);

-- Everyone's recent changes to the tables that rules look up, from which a lookup puts rows back as they were.
CREATE TABLE journal (
  source text COLLATE "C" NOT NULL,
  table_name text COLLATE "C" NOT NULL,
  position text COLLATE "C" NOT NULL,
  at_ms bigint NOT NULL,
  -- JSON: the op, the key and the before-image.
  body text NOT NULL,
  PRIMARY KEY (source, table_name, position)
);
CREATE INDEX journal_by_time ON journal (source, table_name, at_ms);
