-- `silenced` is what its receivers were last told. The other two are of the review that settled its last run.
ALTER TABLE incidents
  ADD COLUMN silenced boolean NOT NULL DEFAULT false,
  ADD COLUMN resolved_by text,
  ADD COLUMN decision text;

CREATE INDEX deliveries_undelivered ON deliveries (incident_id, receiver, id)
  WHERE state IN ('pending', 'failed') AND last_error IS NOT NULL;

-- The digest that is open at a receiver which keeps alerts until they are resolved, as JSON.
ALTER TABLE digests ADD COLUMN open_digest text, ADD COLUMN checked_at timestamptz NOT NULL DEFAULT now();
