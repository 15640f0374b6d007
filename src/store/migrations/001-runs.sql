-- JSON from outside is kept as text: jsonb refuses NUL and lone surrogates.

CREATE TABLE spans (
  trace_id text COLLATE "C" NOT NULL,
  scope text COLLATE "C" NOT NULL,
  span_id text COLLATE "C" NOT NULL,
  link text COLLATE "C",
  body text NOT NULL,
  stored_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (trace_id, scope, span_id)
);
CREATE INDEX spans_by_link ON spans (link, stored_at) WHERE link IS NOT NULL;
CREATE INDEX spans_by_age ON spans USING brin (stored_at);

-- Marked changes only. A change reaches its scope through its trace, among the scopes of its source's kind.
CREATE TABLE changes (
  trace_id text COLLATE "C" NOT NULL,
  source text COLLATE "C" NOT NULL,
  position text COLLATE "C" NOT NULL,
  canary boolean NOT NULL,
  row_ref text COLLATE "C" NOT NULL,
  body text NOT NULL,
  stored_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (trace_id, source, position)
);
CREATE INDEX changes_by_row ON changes (row_ref, stored_at, position);
CREATE INDEX changes_by_age ON changes USING brin (stored_at);

-- Traces with evidence that has not been gathered into runs. One marked in the future waits until then.
CREATE TABLE dirty_traces (
  trace_id text COLLATE "C" PRIMARY KEY,
  marked_at timestamptz NOT NULL DEFAULT now()
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);
CREATE INDEX dirty_traces_by_age ON dirty_traces (marked_at);

-- A run's current state. Its verdicts, with their evidence, are audit entries.
CREATE TABLE runs (
  pk bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  scope text COLLATE "C" NOT NULL,
  -- The name, with a suffix where another agent or an earlier episode has it.
  id text COLLATE "C" NOT NULL,
  name text COLLATE "C" NOT NULL,
  agent text NOT NULL,
  agent_version text,
  started_at timestamptz NOT NULL,
  ended_at timestamptz NOT NULL,
  tools text[] NOT NULL DEFAULT '{}',
  call_count integer NOT NULL DEFAULT 0,
  change_count integer NOT NULL DEFAULT 0,
  verdict text NOT NULL DEFAULT 'pending',
  silent boolean NOT NULL DEFAULT false,
  revision integer NOT NULL DEFAULT 0,
  -- The audit entry of the latest revision.
  entry_id bigint,
  judged_at timestamptz,
  -- Of the latest revision, to tell whether judging again has brought anything new.
  fingerprint text,
  -- The version of the evidence at which nothing was left to wait for.
  settled_version text,
  -- Set when late spans showed that this run is part of another. Lists leave it out.
  merged_into bigint,
  UNIQUE (scope, id)
) WITH (fillfactor = 90);
CREATE INDEX runs_by_name ON runs (scope, name) WHERE name <> id;
CREATE INDEX runs_by_start ON runs (scope, started_at, pk);

CREATE TABLE run_traces (
  run_pk bigint NOT NULL,
  trace_id text COLLATE "C" NOT NULL,
  PRIMARY KEY (run_pk, trace_id)
);
CREATE INDEX run_traces_by_trace ON run_traces (trace_id);

-- Runs that are still to be judged.
CREATE TABLE run_queue (
  run_pk bigint PRIMARY KEY,
  due_at timestamptz NOT NULL,
  leased_until timestamptz,
  -- Counts the times that evidence arrived for the run.
  arrivals integer NOT NULL DEFAULT 1
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);
CREATE INDEX run_queue_by_due ON run_queue (due_at);

-- The findings of each run's latest revision, for filters and counts. Values stay in the audit payload.
CREATE TABLE findings (
  run_pk bigint NOT NULL,
  rule text NOT NULL,
  kind text NOT NULL,
  severity text NOT NULL,
  tool text,
  table_name text,
  column_name text,
  fails boolean NOT NULL,
  shadow boolean NOT NULL
);
CREATE INDEX findings_by_run ON findings (run_pk);
CREATE INDEX findings_by_rule ON findings (rule, run_pk);

-- Tools that have been seen with a marker, so that a missing write of theirs means something.
CREATE TABLE marked_tools (
  scope text NOT NULL,
  agent text NOT NULL,
  tool text NOT NULL,
  PRIMARY KEY (scope, agent, tool)
);

-- The text of every rule version that a verdict may name: a JSON list of {path, text}.
CREATE TABLE rule_sets (
  version text PRIMARY KEY,
  files text NOT NULL,
  first_seen_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE rules_in_force (
  only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
  version text NOT NULL
);

CREATE TABLE broken_rules (
  rules_version text NOT NULL,
  rule text NOT NULL,
  error text NOT NULL,
  last_run_pk bigint NOT NULL,
  last_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (rules_version, rule)
);

CREATE TABLE canary_scopes (
  scope text PRIMARY KEY,
  secret_digest text NOT NULL UNIQUE,
  -- Agent name to rule version.
  rules jsonb NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now()
);
