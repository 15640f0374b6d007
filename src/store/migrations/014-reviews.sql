-- The audit entry that took the decision back.
ALTER TABLE reviews ADD COLUMN withdrawn_by bigint;

-- Who is working on a run that waits for a review. A row means nothing once its time is up.
CREATE TABLE assignments (
  run_pk bigint PRIMARY KEY,
  reviewer text NOT NULL,
  until timestamptz NOT NULL
);
