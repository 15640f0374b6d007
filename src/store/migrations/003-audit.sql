-- An entry is written once. Only the removal of its payload ever updates it.
CREATE TABLE audit_entries (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  at timestamptz(3) NOT NULL,
  kind text NOT NULL,
  scope text NOT NULL,
  run_pk bigint,
  actor text NOT NULL,
  digest text NOT NULL,
  -- Both are null once the payload has expired or was erased.
  salt text,
  payload text,
  -- The expiry or erasure entry that lists this one.
  removed_by bigint
);
CREATE INDEX audit_entries_by_run ON audit_entries (run_pk, id) WHERE run_pk IS NOT NULL;
CREATE INDEX audit_entries_by_kind ON audit_entries (kind, id) WHERE kind <> 'verdict';
CREATE INDEX audit_entries_by_age ON audit_entries USING brin (at);
CREATE INDEX audit_entries_to_expire ON audit_entries (at)
  WHERE run_pk IS NULL AND removed_by IS NULL AND kind NOT IN ('rules', 'expiry', 'erasure');

-- Ids commit out of order and have holes, so a cursor over them would miss entries.
CREATE TABLE audit_unsealed (
  entry_id bigint PRIMARY KEY
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);

-- The chain. Each row is a signed checkpoint.
CREATE TABLE audit_batches (
  batch bigint PRIMARY KEY,
  -- Sealed so far, this batch included.
  entries bigint NOT NULL,
  at timestamptz(3) NOT NULL,
  previous text NOT NULL,
  entry_ids bigint[] NOT NULL,
  id_range int8range NOT NULL,
  -- The hash of each entry, 32 bytes apiece, in the order of entry_ids.
  leaves bytea NOT NULL,
  hash text NOT NULL,
  key text NOT NULL,
  signature text NOT NULL
);
CREATE INDEX audit_batches_by_entry ON audit_batches USING gist (id_range);

-- Set when a run's spans have expired or were erased. Its evidence is then never gathered again.
ALTER TABLE runs ADD COLUMN archived boolean NOT NULL DEFAULT false;
CREATE INDEX runs_to_archive ON runs (started_at) WHERE NOT archived;

-- How far each table has been swept for evidence that belongs to no run.
CREATE TABLE retention_cursors (
  name text PRIMARY KEY,
  swept_through timestamptz(3) NOT NULL
);
