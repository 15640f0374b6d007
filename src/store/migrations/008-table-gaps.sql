-- What a source's tables were like at the last look. A difference from it is a time in which one was not watched.
CREATE TABLE source_surveys (
  source text COLLATE "C" PRIMARY KEY REFERENCES sources ON DELETE CASCADE,
  version integer NOT NULL,
  -- By the source's clock, the latest time at which this is known to have held.
  at_ms bigint NOT NULL,
  -- JSON: each table's seals and columns, and since when it is not watched.
  tables text NOT NULL
) WITH (fillfactor = 20);

-- Times in which changes of one table may have been missed. "*" stands for every table.
CREATE TABLE table_gaps (
  source text COLLATE "C" NOT NULL REFERENCES sources ON DELETE CASCADE,
  table_name text COLLATE "C" NOT NULL,
  from_ms bigint NOT NULL,
  to_ms bigint NOT NULL,
  reason text NOT NULL,
  -- Capture was in place and failed, as against a new table that set-up had not reached.
  lost boolean NOT NULL
);
CREATE INDEX table_gaps_by_table ON table_gaps (source, table_name);
-- Where the store's database is published, deleting from a table with no identity is an error.
ALTER TABLE table_gaps REPLICA IDENTITY FULL;
