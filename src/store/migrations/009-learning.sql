-- The latest revision has a finding of a stock or learned check.
ALTER TABLE runs ADD COLUMN suspect boolean NOT NULL DEFAULT false,
  -- Set where the run was drawn for a spot check: how many runs it stands for.
  ADD COLUMN spot_weight float8;
CREATE INDEX runs_suspect ON runs (scope, started_at, pk) WHERE suspect;
CREATE INDEX runs_spot_checked ON runs (scope, started_at, pk) WHERE spot_weight IS NOT NULL;
CREATE INDEX runs_in_queue ON runs (scope, started_at, pk)
  WHERE (verdict IN ('fail', 'inconclusive') OR suspect) AND review IS NULL AND merged_into IS NULL;
DROP INDEX runs_to_review;

-- The runs that each tool is learned from. Their evidence stays in the audit trail.
CREATE TABLE learning_runs (
  agent text NOT NULL,
  tool text NOT NULL,
  run_pk bigint NOT NULL,
  -- Null once it has been learned from. Until then, true where that should be soon.
  urgent boolean,
  PRIMARY KEY (agent, tool, run_pk)
);
CREATE INDEX learning_runs_by_run ON learning_runs (run_pk);
CREATE INDEX learning_runs_unread ON learning_runs (urgent, agent) WHERE urgent IS NOT NULL;
INSERT INTO learning_runs
  SELECT DISTINCT agent, unnest(tools), pk, true FROM (
    SELECT * FROM runs WHERE scope = 'production' ORDER BY started_at DESC, pk DESC LIMIT 5000) AS latest
  WHERE verdict NOT IN ('pending', 'fail');

-- How far each agent has been learned.
CREATE TABLE learning (
  agent text PRIMARY KEY,
  -- Of the learned set in force.
  version text,
  -- JSON: each tool with its counts, its contract and its last change.
  tools text,
  -- A digest of what was learned from, to tell when there is nothing new.
  sample text,
  -- The latest audit entry of a review, an erasure or a change of rules that has been allowed for.
  seen_entry bigint NOT NULL DEFAULT -1,
  learned_at timestamptz NOT NULL DEFAULT now(),
  due_at timestamptz NOT NULL DEFAULT now(),
  leased_until timestamptz
);

-- The JSON of every learned set that a verdict may name.
CREATE TABLE learned_sets (
  version text NOT NULL,
  agent text NOT NULL,
  body text NOT NULL,
  replaced_at timestamptz,
  PRIMARY KEY (version, agent)
);

-- Stock and learned checks that somebody turned off. Who and why is in the audit trail.
CREATE TABLE checks_off (
  rule text PRIMARY KEY
);

-- To how many production runs each rule applied on a day in UTC. The empty name counts all runs.
CREATE TABLE rule_days (
  day date NOT NULL,
  rule text NOT NULL,
  runs bigint NOT NULL,
  PRIMARY KEY (day, rule)
);

-- When each receiver's last digest of suspects was due.
CREATE TABLE digests (
  receiver text PRIMARY KEY,
  through timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX deliveries_given_up ON deliveries (receiver, ended_at) WHERE state = 'failed';
