-- The failed runs of one agent and rule, or one notice about the monitor itself. It holds no row's values.
CREATE TABLE incidents (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  -- What the incident groups. Whoever changes an incident or its runs holds the advisory lock of its key.
  key text COLLATE "C" NOT NULL,
  kind text NOT NULL,
  agent text,
  rule text NOT NULL,
  severity text NOT NULL,
  message text,
  link text,
  run_count integer NOT NULL DEFAULT 0,
  open_run_count integer NOT NULL DEFAULT 0,
  opened_at timestamptz NOT NULL DEFAULT now(),
  last_failed_at timestamptz NOT NULL DEFAULT now(),
  resolved_at timestamptz,
  resolution text,
  -- The receivers that were told of it, and what they last heard.
  paged text[] NOT NULL DEFAULT '{}',
  announced_run_count integer NOT NULL DEFAULT 0,
  announced_at timestamptz NOT NULL DEFAULT now(),
  repeated_at timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 70);
CREATE UNIQUE INDEX incidents_open ON incidents (key) WHERE resolved_at IS NULL;

CREATE TABLE incident_runs (
  incident_id bigint NOT NULL,
  run_pk bigint NOT NULL,
  run_id text NOT NULL,
  -- Digests of the wrong cells, to tell a revision that brings a new one.
  cells text[] NOT NULL,
  -- What a page says of the run, as JSON. Null once the run is settled.
  page text,
  added_at timestamptz NOT NULL DEFAULT now(),
  resolution text,
  PRIMARY KEY (incident_id, run_pk)
);
CREATE INDEX incident_runs_by_run ON incident_runs (run_pk);
CREATE INDEX incident_runs_open ON incident_runs (incident_id, run_pk) WHERE resolution IS NULL;

-- The outbox: one message to one receiver.
CREATE TABLE deliveries (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  message_id uuid NOT NULL DEFAULT gen_random_uuid(),
  receiver text NOT NULL,
  type text NOT NULL,
  incident_id bigint NOT NULL,
  run_pk bigint,
  -- Both are JSON, and null once the delivery has ended.
  incident text,
  page text,
  state text NOT NULL DEFAULT 'pending',
  attempts integer NOT NULL DEFAULT 0,
  last_error text,
  created_at timestamptz NOT NULL DEFAULT now(),
  due_at timestamptz NOT NULL DEFAULT now(),
  leased_until timestamptz,
  ended_at timestamptz
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);
CREATE INDEX deliveries_due ON deliveries (receiver, due_at) WHERE state = 'pending';
CREATE INDEX deliveries_in_order ON deliveries (receiver, incident_id, id) WHERE state = 'pending' AND type <> 'run.failed';
CREATE INDEX deliveries_by_incident ON deliveries (incident_id, id);
CREATE INDEX deliveries_by_run ON deliveries (run_pk);
CREATE INDEX deliveries_by_end ON deliveries (ended_at) WHERE ended_at IS NOT NULL;

-- Verdicts on their way to Kafka. A row is deleted once the broker has it.
CREATE TABLE verdict_outbox (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  run_pk bigint NOT NULL,
  key text NOT NULL,
  value text NOT NULL,
  leased_until timestamptz
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000);
CREATE INDEX verdict_outbox_by_run ON verdict_outbox (run_pk, id);

CREATE TABLE silences (
  id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  agent text,
  rule text,
  reason text NOT NULL,
  created_by text NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now(),
  expires_at timestamptz NOT NULL
);
CREATE INDEX silences_by_expiry ON silences (expires_at);
