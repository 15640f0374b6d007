// The PL/pgSQL that every undo runs on its rows. It is one block, so it needs no right to create anything.
// Only the database knows its triggers and keys, so it finds out by trying, and rolls back whatever is not exact.

const VARIABLES = `  -- The rest is the same in every undo.
  -- By row: its name, table, first and last state, whether it goes back, its state now, and a test that finds it.
  names text[]; homes int[]; firsts int[]; lasts int[]; wanted boolean[]; reached int[]; places text[];
  -- By state: its row, and SQL that finds it by key, compares it, and writes it.
  owners int[]; finds text[]; equals text[]; inserts text[]; updates text[];
  -- By table: how to name it in a statement, and how many writes to it are accounted for.
  targets text[]; accounted bigint[];
  place_sql CONSTANT text := $$format('t.tableoid = %s AND t.ctid = %L', t.tableoid, t.ctid)$$;
  counts_sql CONSTANT text := $$SELECT jsonb_object_agg(root, counted) FROM (
    SELECT coalesce(pg_partition_root(c.oid)::oid, c.oid) AS root, sum(pg_stat_get_xact_tuples_inserted(c.oid)
      + pg_stat_get_xact_tuples_updated(c.oid) + pg_stat_get_xact_tuples_deleted(c.oid)) AS writes,
      sum(pg_stat_get_xact_tuples_inserted(c.oid) - pg_stat_get_xact_tuples_deleted(c.oid)) AS growth
    FROM pg_class c JOIN pg_namespace s ON s.oid = relnamespace
    WHERE relkind = 'r' AND nspname !~ '^(pg_|writewatch_)' GROUP BY 1) counted$$;
  triggers_on boolean := true; replaying boolean := false; failed boolean; progress boolean; retry boolean;
  exact boolean; same boolean; plan int[]; todo int[]; waiting int[]; done int[]; turn int; step int; r int; writes int;
  place text; candidate text; statement text; together text; obstacle text; problem text;
  counts jsonb; counts_now jsonb; own_triggers jsonb; strays regclass[]; staying regclass[]; item record;`;

const PREPARE = `  PERFORM set_config('IntervalStyle', 'postgres', true), set_config('extra_float_digits', '3', true),
    set_config('jit', 'off', true), set_config('lock_timeout', '5s', true);
  IF NOT current_setting('track_counts')::boolean THEN
    RAISE 'Nothing was undone: with track_counts off, what triggers and cascades write cannot be checked.';
  END IF;
  SELECT array_agg(e ->> 'row' ORDER BY n), array_agg((e ->> 'table')::int ORDER BY n),
    array_agg(last - jsonb_array_length(e -> 'states') + 1 ORDER BY n), array_agg(last ORDER BY n),
    array_agg(NOT e ? 'stays' AND tables[(e ->> 'table')::int] <> ALL (leave_alone) ORDER BY n)
  INTO names, homes, firsts, lasts, wanted
  FROM (SELECT e, n, sum(jsonb_array_length(e -> 'states')) OVER (ORDER BY n) AS last
    FROM jsonb_array_elements(changed) WITH ORDINALITY a(e, n)) listed;
  targets := ARRAY(SELECT CASE relkind WHEN 'r' THEN 'ONLY ' ELSE '' END || id::text
    FROM unnest(tables) WITH ORDINALITY a(id, n) JOIN pg_class c ON c.oid = id ORDER BY n);

  -- Values are compared as text, so that 1.10 is not 1.1.
  WITH columns AS MATERIALIZED (
    SELECT home, attname::text AS name, format_type(atttypid, -1) AS type, attidentity = 'a' AS fixed,
      y.typcategory = 'A' AS is_array, coalesce(x.typoutput, y.typoutput)::text IN ('json_out', 'jsonb_out') AS is_json
    FROM unnest(tables) WITH ORDINALITY a(id, home) JOIN pg_attribute ON attrelid = id
      JOIN pg_type y ON y.oid = atttypid LEFT JOIN pg_type x ON x.oid = y.typelem
    WHERE attnum > 0 AND NOT attisdropped AND attgenerated = '')
  SELECT array_agg(n ORDER BY n, m), array_agg('(' || coalesce(by_key, equal) || ')' ORDER BY n, m),
    array_agg(equal ORDER BY n, m), array_agg(CASE WHEN NOT e ? 'hidden' THEN new_row END ORDER BY n, m),
    array_agg(settings ORDER BY n, m),
    min(tables[homes[n]] || CASE
      WHEN lacking THEN ' has columns whose values are not known'
      WHEN known < (SELECT count(*) FROM jsonb_object_keys(state)) THEN ' has lost a column since the run'
      WHEN writes_json AND m > 1 AND NOT e ? 'exactJson' THEN ' holds JSON whose exact text was not recorded'
      END) FILTER (WHERE wanted[n] AND state <> 'null')
  INTO owners, finds, equals, inserts, updates, problem
  FROM jsonb_array_elements(changed) WITH ORDINALITY a(e, n),
    jsonb_array_elements(e -> 'states') WITH ORDINALITY b(state, m), LATERAL (
      SELECT string_agg(format('t.%I = %s', name, literal), ' AND ') FILTER (WHERE has AND e -> 'key' ? name) AS by_key,
        'ROW(' || string_agg(format('t.%I', name), ', ') FILTER (WHERE has) || ')::text = ROW('
          || string_agg(literal, ', ') FILTER (WHERE has) || ')::text' AS equal,
        '(' || string_agg(quote_ident(name), ', ') FILTER (WHERE has) || ') OVERRIDING SYSTEM VALUE VALUES ('
          || string_agg(literal, ', ') FILTER (WHERE has) || ')' AS new_row,
        string_agg(format('%I = %s', name, literal), ', ') FILTER (WHERE has AND is_set AND NOT fixed) AS settings,
        count(*) FILTER (WHERE has) AS known, bool_or(is_json AND is_set) AS writes_json,
        bool_or(NOT has AND NOT coalesce(e -> 'hidden' ? name, false)) AS lacking
      FROM (SELECT *, state ? name AS has, coalesce(e -> 'set' ? name, true) AS is_set,
          CASE WHEN is_array AND state ->> name ~ '^[[](?!-?[0-9]+:)'
            THEN format('(SELECT v FROM json_to_record(%L) a(v %s))', '{"v":' || (state ->> name) || '}', type)
            ELSE format('%L::%s', state ->> name, type) END AS literal
        FROM columns WHERE home = homes[n]) cells) parts;
  IF problem IS NOT NULL THEN RAISE 'Nothing was undone: %.', problem; END IF;
  SELECT jsonb_agg(jsonb_build_object('oid', g.oid, 'home', tgrelid::regclass, 'name', tgname, 'state', tgenabled)
    ORDER BY (SELECT count(*) FROM pg_partition_ancestors(tgrelid))) INTO own_triggers
  FROM pg_trigger g JOIN pg_proc p ON p.oid = tgfoid JOIN pg_namespace s ON s.oid = pronamespace
  WHERE (NOT tgisinternal OR tgconstraint = 0) AND nspname !~ '^writewatch_'
    AND coalesce(pg_partition_root(tgrelid), tgrelid::regclass) = ANY (tables);`;

/** A partition's trigger follows its parent's, so each state is read again just before it is set. */
const switchTriggers = (state: string): string => `
        FOR item IN SELECT *, ${state} AS due FROM jsonb_to_recordset(own_triggers) a(oid oid, home text, name text, state text) LOOP
          CONTINUE WHEN item.due = (SELECT tgenabled::text FROM pg_trigger WHERE oid = item.oid);
          EXECUTE format('ALTER TABLE %s %s TRIGGER %I', item.home, CASE item.due WHEN 'D' THEN 'DISABLE'
            WHEN 'A' THEN 'ENABLE ALWAYS' WHEN 'R' THEN 'ENABLE REPLICA' ELSE 'ENABLE' END, item.name);
        END LOOP;`;

// Tables are locked before rows. The other way round, a writer that waits for one of the rows would deadlock.
const CLAIM_ROWS = `      IF NOT triggers_on THEN BEGIN${switchTriggers("'D'")}
      EXCEPTION WHEN insufficient_privilege THEN
        RAISE 'Nothing was undone: with triggers on, %.', problem
          USING HINT = 'Run this as the owner of the tables, who can switch their triggers off for this transaction.';
      END; END IF;
      SET CONSTRAINTS ALL DEFERRED;

      -- Each row must be as the run left it, and no other row may be where it was.
      places := array_fill(NULL::text, ARRAY[cardinality(names)]);
      FOR r IN 1 .. cardinality(names) LOOP
        CONTINUE WHEN finds[firsts[r]] IS NULL;
        FOR candidate IN EXECUTE format('SELECT %s FROM %s t WHERE %s AND %s FOR NO KEY UPDATE',
          place_sql, targets[homes[r]], finds[firsts[r]], equals[firsts[r]])
        LOOP
          IF array_position(places, candidate) IS NULL THEN places[r] := candidate; EXIT; END IF;
        END LOOP;
        IF wanted[r] AND places[r] IS NULL THEN RAISE 'Nothing was undone: % has changed since the run.', names[r]; END IF;
      END LOOP;
      -- A row with no key may have a twin, as long as some row with a key shows that this has not been run before.
      same := EXISTS (SELECT FROM generate_subscripts(names, 1) n WHERE wanted[n] AND changed -> (n - 1) -> 'key' <> '[]');
      FOR r IN 1 .. cardinality(names) LOOP
        CONTINUE WHEN NOT wanted[r] OR finds[firsts[r]] = finds[lasts[r]] OR same AND changed -> (r - 1) -> 'key' = '[]';
        FOR candidate IN EXECUTE format('SELECT %s FROM %s t WHERE %s',
          place_sql, targets[homes[r]], concat_ws(' OR ', finds[firsts[r]], finds[lasts[r]]))
        LOOP
          CONTINUE WHEN candidate = places[r] OR wanted[array_position(places, candidate)];
          RAISE 'Nothing was undone: % has changed since the run, or %.', names[r], CASE changed -> (r - 1) -> 'key'
            WHEN '[]' THEN 'has a twin and no key to tell them apart' ELSE 'another row has its key' END;
        END LOOP;
      END LOOP;`;

/** Rows that refer to each other go back only in one statement, which is slow to plan where it has many parts. */
const MAX_TOGETHER = 500;

// A row that has moved was written by a trigger or a cascade at least once, which accounts for one write.
const WRITE_ROWS = `      -- A step that a constraint refuses waits for the others. Every row is looked at once more at the end.
      todo := plan; turn := 0; reached := firsts; waiting := '{}'; done := '{}';
      failed := false; progress := false; retry := false; obstacle := NULL;
      accounted := array_fill(0, ARRAY[cardinality(tables)]);
      EXECUTE counts_sql INTO counts;
      LOOP
        IF retry AND waiting <> '{}' THEN step := waiting[1]; waiting := waiting[2:];
        ELSIF turn < cardinality(todo) THEN turn := turn + 1; step := todo[turn];
        ELSIF waiting = '{}' OR replaying THEN EXIT;
        ELSIF progress THEN todo := waiting || lasts; turn := 0; waiting := '{}'; progress := false; CONTINUE;
        ELSIF together IS NULL AND cardinality(waiting) <= ${MAX_TOGETHER} THEN
          step := 0;
          SELECT coalesce('WITH ' || string_agg(format('s%s AS (%s)', n, CASE
            WHEN finds[lasts[n]] IS NULL THEN format('DELETE FROM %s t WHERE %s', targets[homes[n]], finds[reached[n]])
            WHEN places[n] IS NULL THEN format('INSERT INTO %s %s', tables[homes[n]], inserts[lasts[n]])
            ELSE format('UPDATE %s t SET %s WHERE %s', targets[homes[n]], updates[lasts[n]], finds[reached[n]]) END), ', '), '')
            || ' SELECT' INTO together
          FROM generate_subscripts(lasts, 1) n WHERE lasts[n] = ANY (waiting) AND reached[n] < lasts[n]
            AND (inserts[lasts[n]] IS NOT NULL OR places[n] IS NOT NULL);
        ELSE EXIT;
        END IF;
        r := owners[step];
        CONTINUE WHEN NOT wanted[r] OR step < reached[r];
        BEGIN
          IF step = 0 THEN EXECUTE together; ELSE
            place := places[r]; exact := NULL; writes := 0;
            IF place IS NOT NULL THEN
              EXECUTE format('SELECT %s FROM %s t WHERE %s', coalesce(equals[step], 'false'), targets[homes[r]], place) INTO exact;
            END IF;
            IF exact IS NULL THEN
              place := NULL;
              FOR candidate, same IN EXECUTE format('SELECT %s, %s FROM %s t WHERE (%s) AND age(t.xmin) <= 0', place_sql,
                coalesce(equals[step], 'false'), targets[homes[r]], concat_ws(' OR ', finds[reached[r]], finds[step], 'false'))
              LOOP
                IF array_position(places, candidate) IS NULL THEN place := candidate; exact := same; EXIT; END IF;
              END LOOP;
              writes := (place IS DISTINCT FROM places[r])::int;
            END IF;
            statement := CASE
              WHEN finds[step] IS NULL THEN 'DELETE FROM ' || targets[homes[r]] || ' t WHERE ' || place
              WHEN place IS NULL THEN 'INSERT INTO ' || tables[homes[r]] || ' AS t ' || inserts[step]
              WHEN NOT exact THEN 'UPDATE ' || targets[homes[r]] || ' t SET ' || updates[step] || ' WHERE ' || place END;
            candidate := NULL;
            IF statement IS NOT NULL THEN EXECUTE statement || ' RETURNING ' || place_sql INTO candidate; END IF;
            IF candidate IS NOT NULL THEN
              -- A move between partitions is a delete and an insert.
              writes := writes + CASE WHEN split_part(candidate, ' ', 3) <> split_part(place, ' ', 3) THEN 2 ELSE 1 END;
              place := CASE WHEN finds[step] IS NOT NULL THEN candidate END;
            END IF;
            accounted[homes[r]] := accounted[homes[r]] + writes;
            progress := progress OR reached[r] < step; places[r] := place; reached[r] := step;
          END IF;
          done := done || step; retry := step = 0 OR statement IS NOT NULL OR writes > 0;
        EXCEPTION WHEN integrity_constraint_violation THEN
          GET STACKED DIAGNOSTICS candidate = TABLE_NAME;
          IF candidate = '' THEN RAISE; END IF; -- A trigger has refused, and has the last word.
          failed := true; retry := false;
          IF step > 0 THEN obstacle := format('%s cannot go back: %s', names[r], SQLERRM); END IF;
          IF step > 0 AND step <> ALL (waiting) THEN waiting := step || waiting; END IF;
        END;
      END LOOP;
      -- Postgres also counts the writes of a step that failed. So start again, with the steps that worked.
      IF failed AND NOT replaying THEN
        plan := done || lasts; replaying := true;
        RAISE SQLSTATE 'WW001';
      END IF;`;

const CHECK = `      -- The check: every row is as it was, each table has as many rows as it should, and nothing else was written.
      problem := NULL;
      BEGIN
        SET CONSTRAINTS ALL IMMEDIATE;
      EXCEPTION WHEN integrity_constraint_violation THEN problem := SQLERRM;
      END;
      FOR r IN 1 .. cardinality(names) LOOP
        CONTINUE WHEN NOT wanted[r];
        exact := places[r] IS NULL AND finds[lasts[r]] IS NULL;
        IF places[r] IS NOT NULL AND finds[lasts[r]] IS NOT NULL THEN
          EXECUTE format('SELECT %s FROM %s t WHERE %s', equals[lasts[r]], targets[homes[r]], places[r]) INTO exact;
        END IF;
        IF exact IS NOT TRUE THEN problem := coalesce(obstacle, names[r] || ' would not be as it was'); EXIT; END IF;
      END LOOP;
      EXECUTE counts_sql INTO counts_now;
      strays := ARRAY(SELECT id FROM jsonb_each(counts_now), CAST(key::oid AS regclass) AS id, array_position(tables, id) AS home
        WHERE id <> ALL (leave_alone) AND (
          (value ->> 'writes')::bigint - coalesce((counts -> key ->> 'writes')::bigint, 0) <> coalesce(accounted[home], 0)
          OR (value ->> 'growth')::bigint - coalesce((counts -> key ->> 'growth')::bigint, 0) <> (
            SELECT count(finds[lasts[n]]) - count(finds[firsts[n]]) FROM unnest(array_positions(homes, home)) n WHERE wanted[n])));
      problem := coalesce(problem, 'a trigger or a cascade would make other changes to ' || strays[1]);`;

// What a trigger writes on the way back shows in the counts. What it wrote only on the way there shows in its source.
const CHECK_REACH = `      IF triggers_on THEN
        -- An updated row that has come back by itself was the work of a trigger or a cascade, and goes back too.
        progress := false;
        FOR r IN 1 .. cardinality(names) LOOP
          CONTINUE WHEN wanted[r] OR places[r] IS NULL OR tables[homes[r]] <> ALL (strays);
          EXECUTE format('SELECT count(*) = 1 FROM %s t WHERE %s AND %s AND age(t.xmin) <= 0',
            targets[homes[r]], finds[lasts[r]], equals[lasts[r]]) INTO exact;
          wanted[r] := exact; progress := progress OR exact;
        END LOOP;
        IF progress THEN plan := NULL; RAISE SQLSTATE 'WW001'; END IF;

        -- The run's triggers and cascades must have written nothing that stays behind.
        staying := ARRAY(SELECT DISTINCT tables[homes[n]] FROM generate_subscripts(wanted, 1) n WHERE NOT wanted[n]);
        WITH did AS (
          SELECT DISTINCT tables[homes[n]] AS home, wanted[n] AS undone, op
          FROM jsonb_array_elements(changed) WITH ORDINALITY a(e, n), jsonb_array_elements_text(e -> 'did') op
          WHERE tables[homes[n]] <> ALL (leave_alone)
        ), effects(home, undone, target) AS (
          SELECT NULL, true, unnest(strays) WHERE own_triggers IS NOT NULL
          UNION SELECT home, undone, conrelid FROM did JOIN pg_constraint ON confrelid = home
          WHERE undone AND op = 'delete' AND confdeltype IN ('c', 'n', 'd') AND conparentid = 0
          UNION SELECT home, undone, c.oid FROM did JOIN pg_trigger ON tgrelid = home JOIN pg_proc p ON p.oid = tgfoid,
            regexp_matches(prosrc, '(?:insert\\s+into|update|delete\\s+from|merge\\s+into)\\s+(?:only\\s+)?(?:"?(\\w+)"?[.])?"?(\\w+)', 'gi') m,
            pg_class c JOIN pg_namespace s ON s.oid = relnamespace
          WHERE tgenabled IN ('O', 'A') AND tgtype & CASE op WHEN 'insert' THEN 4 WHEN 'delete' THEN 8 ELSE 16 END > 0
            AND relkind IN ('r', 'p') AND nspname !~ '^(pg_|writewatch_)' AND relname IN (m[2], lower(m[2]))
            AND coalesce(nspname IN (m[1], lower(m[1])), CASE WHEN EXISTS (
              SELECT FROM pg_class h JOIN pg_class k USING (relnamespace) WHERE h.oid = home AND k.relname = c.relname)
              THEN relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = home) ELSE pg_table_is_visible(c.oid) END))
        SELECT min(CASE
          WHEN NOT undone THEN CASE WHEN target <> home AND target IN (SELECT home FROM did WHERE undone) THEN
            format('a trigger of %s writes to %s, and the run''s rows in %1$s would stay. Undo the whole run', home, target) END
          WHEN target = ANY (staying) THEN
            format('a trigger or a cascade writes to %s, and the run''s rows there would stay. Undo the whole run', target)
          WHEN nspname || '.' || relname <> ALL (watched) THEN
            format('a trigger or a cascade writes to %s, which is not watched, so what the run did there is not known', target) END)
        INTO statement
        FROM effects JOIN pg_class c ON c.oid = target JOIN pg_namespace s ON s.oid = relnamespace
        WHERE target <> ALL (leave_alone);
        IF statement IS NOT NULL THEN
          RAISE 'Nothing was undone: %.', statement USING HINT = 'If that table need not go back, add it to leave_alone.';
        END IF;
      END IF;`;

export const UNDO_PROGRAM = `${VARIABLES}
BEGIN
${PREPARE}

  -- The first try has triggers on, and takes each row straight back. If that is not exact, as where a trigger sets
  -- updated_at, the second has them off, and takes the run back step by step.
  LOOP
    IF plan IS NULL THEN
      plan := CASE WHEN triggers_on THEN lasts ELSE replay END || lasts; replaying := false; together := NULL;
    END IF;
    BEGIN
${CLAIM_ROWS}

${WRITE_ROWS}

${CHECK}
${CHECK_REACH}
      IF problem IS NOT NULL THEN
        IF NOT triggers_on THEN RAISE 'Nothing was undone: %.', problem; END IF;
        triggers_on := false; plan := NULL;
        RAISE SQLSTATE 'WW001';
      END IF;
      IF NOT triggers_on THEN${switchTriggers("state")}
      END IF;
      EXIT;
    EXCEPTION WHEN SQLSTATE 'WW001' THEN NULL;
    END;
  END LOOP;
  RAISE NOTICE 'Rows put back and checked: %.', cardinality(array_positions(wanted, true));
END`;
