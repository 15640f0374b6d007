-- When each kind of canary is next due. A time that has passed is made up by the first node to see it.
CREATE TABLE canary_schedule (
  kind text PRIMARY KEY,
  -- The cron line and time zone that gave `due_at`.
  line text NOT NULL,
  due_at timestamptz NOT NULL
);

-- One row for each time that the canary was due.
CREATE TABLE canary_runs (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  kind text NOT NULL,
  due_at timestamptz NOT NULL,
  -- Live runs are compared only with others of the same suite.
  suite text NOT NULL,
  status text NOT NULL DEFAULT 'running',
  stage text,
  message text NOT NULL DEFAULT '',
  scope text,
  started_at timestamptz NOT NULL DEFAULT now(),
  finished_at timestamptz,
  -- The node at work renews this. Once it has passed, another takes the run over, and counts one more try.
  leased_until timestamptz NOT NULL DEFAULT '-infinity',
  tries integer NOT NULL DEFAULT 0,
  holder text,
  -- JSON: counts by domain, and for a live run its report and its comparison with the baseline.
  summary text,
  UNIQUE (kind, due_at)
);

-- The runs of a replay, or the attempts of a live run.
CREATE TABLE canary_results (
  canary_run_id bigint NOT NULL REFERENCES canary_runs ON DELETE CASCADE,
  position integer NOT NULL,
  task text COLLATE "C" NOT NULL,
  domain text NOT NULL,
  label text NOT NULL,
  outcome text NOT NULL,
  real_date boolean NOT NULL,
  -- In the canary run's scope.
  run_id text,
  detail text NOT NULL,
  PRIMARY KEY (canary_run_id, position)
);

-- What an unfinished live run has paid for, so that any node can go on with it.
CREATE TABLE canary_journal (
  canary_run_id bigint NOT NULL REFERENCES canary_runs ON DELETE CASCADE,
  position bigint GENERATED ALWAYS AS IDENTITY,
  entry text NOT NULL,
  PRIMARY KEY (canary_run_id, position)
);
