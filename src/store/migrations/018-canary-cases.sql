-- Reviewed production runs that each night holds the rules to. A case outlives its run, and goes when that is erased.
CREATE TABLE canary_cases (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  run_pk bigint NOT NULL UNIQUE,
  run_id text NOT NULL,
  agent text NOT NULL,
  added_by text NOT NULL,
  added_at timestamptz NOT NULL DEFAULT now(),
  -- The audit entry of the review that the case follows. The decision is null while that review is taken back.
  review_entry bigint NOT NULL,
  decision text,
  -- JSON: the revision that was reviewed, with its evidence.
  judgement text NOT NULL,
  -- What the latest check found. Its problems quote the evidence, so no other table has them.
  outcome text,
  problems text[] NOT NULL DEFAULT '{}',
  checked_at timestamptz
);
