-- The decision that stands. It is cleared when a later revision fails with findings that nobody has reviewed.
ALTER TABLE runs ADD COLUMN review text;

-- Most runs pass and are never reviewed, so these three stay small.
CREATE INDEX runs_to_review ON runs (scope, started_at, pk)
  WHERE verdict IN ('fail', 'inconclusive') AND review IS NULL AND merged_into IS NULL;
CREATE INDEX runs_reviewed ON runs (scope, review, started_at, pk) WHERE review IS NOT NULL;
CREATE INDEX runs_not_passed ON runs (scope, verdict, started_at, pk) WHERE verdict <> 'pass';

CREATE INDEX runs_by_agent ON runs (scope, agent, started_at, pk);
CREATE INDEX findings_by_tool ON findings (tool, run_pk) WHERE tool IS NOT NULL;

-- The note is in the audit entry's payload, where it can expire or be erased.
CREATE TABLE reviews (
  run_pk bigint NOT NULL,
  entry_id bigint NOT NULL,
  revision integer NOT NULL,
  decision text NOT NULL,
  -- A digest of each failing finding that the reviewer saw.
  findings text[] NOT NULL,
  PRIMARY KEY (run_pk, entry_id)
);

CREATE TABLE api_tokens (
  name text PRIMARY KEY,
  role text NOT NULL,
  digest text NOT NULL UNIQUE,
  created_by text NOT NULL,
  created_at timestamptz NOT NULL DEFAULT now(),
  expires_at timestamptz,
  last_used_at timestamptz,
  revoked_at timestamptz
);

CREATE TABLE sessions (
  digest text PRIMARY KEY,
  name text NOT NULL,
  role text NOT NULL,
  -- Set where a token signed in. The session ends with that token.
  token_digest text,
  expires_at timestamptz NOT NULL
);
