-- breaking: older nodes cannot read a pack of changes.

-- A body is now a pack: one or more spans or changes of one trace, a line each. Postgres compresses a pack, where one
-- line is too small for that. Rows of earlier releases are packs of one.

-- The ids of a pack's spans. Null for a pack of one. `span_id` is the least of them.
ALTER TABLE spans ADD COLUMN span_ids text[] COLLATE "C";

-- As it is volatile, it also sees what was committed while its caller waited for a lock.
CREATE FUNCTION stored_span_ids(trace_ids text[], in_scope text) RETURNS TABLE (trace_id text, id text)
LANGUAGE sql VOLATILE AS $$
  SELECT t.id, unnest(ids) FROM (SELECT DISTINCT unnest(trace_ids) AS id) AS t, LATERAL (
    SELECT coalesce(span_ids, ARRAY[span_id]) AS ids FROM spans WHERE spans.trace_id = t.id AND scope = in_scope OFFSET 0) AS own
$$;

-- Each change keeps its row. A pack is the body of its first change, and the bodies of the others are empty.

-- What each line of a pack adds to `items`. Null for a pack of one.
ALTER TABLE spans ADD COLUMN items_each integer[];
ALTER TABLE changes ADD COLUMN items_each integer[];

-- A pack stays in its row where it fits a page.
ALTER TABLE spans ALTER COLUMN body SET STORAGE MAIN;
ALTER TABLE changes ALTER COLUMN body SET STORAGE MAIN;

-- The last run whose traces have been packed again, now that all their spans and changes have come.
CREATE TABLE repack_cursor (through_pk bigint NOT NULL);
INSERT INTO repack_cursor VALUES (0);

-- These let a lookup pass over the entries that cannot bear on it. Both are null in entries of earlier releases.
ALTER TABLE journal ADD COLUMN row_key text COLLATE "C",
  -- The columns that an update changed, or none for an insert. Null where a row left its key, or has no key.
  ADD COLUMN changed text[] COLLATE "C";
