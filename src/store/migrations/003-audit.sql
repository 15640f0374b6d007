CREATE TABLE audit_entries (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  at timestamptz NOT NULL,
  kind text NOT NULL,
  scope text NOT NULL,
  run_pk bigint,
  actor text NOT NULL,
  digest text NOT NULL,
  -- Both are null once the payload has expired or was erased.
  salt text,
  payload text
);
CREATE INDEX audit_entries_by_run ON audit_entries (run_pk, id) WHERE run_pk IS NOT NULL;
