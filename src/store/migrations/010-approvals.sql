-- A call that waits for a person. Its rows, its arguments and the approver's note are in audit payloads alone, where
-- they can expire or be erased.
CREATE TABLE approvals (
  pk bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
  id text COLLATE "C" NOT NULL UNIQUE,
  agent text NOT NULL,
  key text COLLATE "C" NOT NULL,
  tool text NOT NULL,
  rules text[] NOT NULL,
  row_count integer NOT NULL,
  trace_id text COLLATE "C" NOT NULL,
  span_id text COLLATE "C" NOT NULL,
  -- It stays `pending` for a moment past its time, until a node has recorded the expiry.
  state text NOT NULL DEFAULT 'pending',
  asked_by text NOT NULL,
  asked_at timestamptz NOT NULL DEFAULT now(),
  expires_at timestamptz NOT NULL,
  decided_by text,
  ended_at timestamptz,
  request_entry bigint NOT NULL,
  end_entry bigint
);
CREATE INDEX approvals_by_key ON approvals (agent, key, pk);
CREATE INDEX approvals_by_trace ON approvals (trace_id);
CREATE INDEX approvals_by_expiry ON approvals (expires_at);
CREATE INDEX approvals_pending ON approvals (agent, expires_at) WHERE state = 'pending';

-- A message is about an incident or about an approval.
ALTER TABLE deliveries ALTER COLUMN incident_id DROP NOT NULL, ADD COLUMN approval_id text;
CREATE INDEX deliveries_by_approval ON deliveries (approval_id) WHERE approval_id IS NOT NULL;

-- Someone whom the provider makes both a reviewer and an approver.
ALTER TABLE sessions ADD COLUMN approves boolean NOT NULL DEFAULT false;

-- How each tool's calls ended in a run's latest revision. A tool whose counts are all zero has no row.
CREATE TABLE call_counts (
  run_pk bigint NOT NULL,
  tool text NOT NULL,
  recoverable integer NOT NULL,
  recovered integer NOT NULL,
  -- The calls that the gate stopped or would have, by outcome.
  gate jsonb NOT NULL,
  PRIMARY KEY (run_pk, tool)
);

-- When each agent's tools were last seen in each role, by the end of the run.
CREATE TABLE agent_tools (
  agent text NOT NULL,
  tool text NOT NULL,
  first_seen_at timestamptz NOT NULL,
  offered_at timestamptz,
  called_at timestamptz,
  gated_write_at timestamptz,
  ungated_write_at timestamptz,
  -- A write that undo could not put back, with the reason.
  lasting_write_at timestamptz,
  lasting_why text,
  PRIMARY KEY (agent, tool)
);
