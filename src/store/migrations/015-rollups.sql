-- Counts of production runs, by the time at which they started. They follow from runs, findings and call_counts, and
-- are made in the background.
CREATE TYPE run_count AS (
  agent text COLLATE "C", name text COLLATE "C", version text COLLATE "C",
  runs bigint, reviewed bigint, false_alarms bigint, calls bigint, last_at timestamptz);

-- The narrowest rollup is of a slice of two minutes. Each wider one is the sum of those in it. An empty one has no row.
CREATE TABLE rollups (
  width_ms integer NOT NULL,
  from_at timestamptz NOT NULL,
  facet text COLLATE "C" NOT NULL,
  counts run_count[] NOT NULL,
  PRIMARY KEY (width_ms, from_at, facet)
);

CREATE TABLE rollup_horizon (
  only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
  -- A change to a run that started before this marks its slice as stale.
  marked_before timestamptz NOT NULL DEFAULT '-infinity',
  -- Every slice before this has its rollup, or is marked.
  closed_before timestamptz NOT NULL DEFAULT '-infinity'
);
INSERT INTO rollup_horizon DEFAULT VALUES;

-- It has no key, so that two transactions which mark one slice do not wait for each other.
CREATE TABLE stale_slices (
  from_at timestamptz NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);
CREATE INDEX stale_slices_by_time ON stale_slices (from_at);
ALTER TABLE stale_slices REPLICA IDENTITY FULL;

-- A run's findings and call counts change only together with its row, so they need no trigger of their own.
CREATE FUNCTION mark_stale_slices() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  IF TG_OP = 'UPDATE' THEN
    INSERT INTO stale_slices SELECT DISTINCT date_bin('2 minutes', started_at, 'epoch')
    FROM (SELECT scope, started_at FROM changed UNION ALL SELECT scope, started_at FROM replaced) AS run
    WHERE started_at < (SELECT marked_before FROM rollup_horizon) AND scope = 'production';
  ELSE
    INSERT INTO stale_slices SELECT DISTINCT date_bin('2 minutes', started_at, 'epoch') FROM changed
    WHERE started_at < (SELECT marked_before FROM rollup_horizon) AND scope = 'production';
  END IF;
  RETURN NULL;
END $$;
CREATE TRIGGER runs_inserted AFTER INSERT ON runs REFERENCING NEW TABLE AS changed
  EXECUTE FUNCTION mark_stale_slices();
CREATE TRIGGER runs_updated AFTER UPDATE ON runs REFERENCING OLD TABLE AS replaced NEW TABLE AS changed
  EXECUTE FUNCTION mark_stale_slices();
CREATE TRIGGER runs_deleted AFTER DELETE ON runs REFERENCING OLD TABLE AS changed
  EXECUTE FUNCTION mark_stale_slices();
