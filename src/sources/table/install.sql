DO $$
BEGIN
  IF to_regclass('"@schema@".event_store') IS NOT NULL THEN
    IF (SELECT format FROM "@schema@".event_store) > @format@ THEN
      RAISE 'the event store "@schema@" was installed by a newer Correlay; use that version';
    END IF;
    RETURN;
  END IF;
  IF to_regnamespace('"@schema@"') IS NULL THEN
    CREATE SCHEMA "@schema@";
  END IF;

  -- One row: the version of this layout, and the name under which workers keep their place in it.
  CREATE TABLE "@schema@".event_store (format integer NOT NULL, id uuid NOT NULL DEFAULT gen_random_uuid());

  CREATE TABLE "@schema@".events (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    object     text NOT NULL,
    key        text,
    verb       text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    data       json NOT NULL,
    status     text NOT NULL DEFAULT 'new', -- then 'done' or 'failed'
    reason     text,
    attempts   integer NOT NULL DEFAULT 0,
    settled_at timestamptz
  );
  -- Readers order by `id + 0`, which the primary key cannot give, so no plan walks that through the other records.
  CREATE INDEX events_new ON "@schema@".events (object, (id + 0)) WHERE status = 'new';
  CREATE INDEX events_done ON "@schema@".events (object, settled_at) WHERE status = 'done';
END $$;

INSERT INTO "@schema@".event_store (format) SELECT @format@ WHERE NOT EXISTS (SELECT FROM "@schema@".event_store);

-- For an application that announces an event itself.
CREATE OR REPLACE FUNCTION "@schema@".emit(object text, verb text, key text, data jsonb) RETURNS void
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  INSERT INTO "@schema@".events (object, key, verb, data) VALUES (object, key, verb, coalesce(data, '{}')::json);
  NOTIFY "@schema@";
END $$;

-- One column's value as text, or a JSON array of several.
CREATE OR REPLACE FUNCTION "@schema@".key_of(data json, columns text[]) RETURNS text
LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
  name text;
  parts text[];
BEGIN
  -- A json column may hold this escape, on which `->` would fail the application's transaction.
  IF strpos(data::text, E'\\u0000') > 0 THEN
    data := replace(data::text, E'\\u0000', E'\\u0020')::json;
  END IF;
  IF cardinality(columns) = 1 THEN
    RETURN data ->> columns[1];
  END IF;
  FOREACH name IN ARRAY columns LOOP
    parts := parts || (data -> name)::text;
  END LOOP;
  RETURN '[' || array_to_string(parts, ',') || ']';
END $$;

-- Its arguments are the object, whether to notify, and the columns of the primary key. It names no column itself, so
-- that no change to a table can break the application.
CREATE OR REPLACE FUNCTION "@schema@".capture() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET extra_float_digits = 1 AS $$
DECLARE
  old_row json; old_key text;
  new_row json; new_key text;
  same_row boolean;
BEGIN
  IF TG_OP = 'UPDATE' THEN
    IF OLD *= NEW THEN
      RETURN NULL;
    END IF;
  END IF;
  IF TG_OP <> 'INSERT' THEN
    old_row := to_json(OLD);
    old_key := "@schema@".key_of(old_row, TG_ARGV[2:]);
  END IF;
  IF TG_OP <> 'DELETE' THEN
    new_row := to_json(NEW);
    new_key := "@schema@".key_of(new_row, TG_ARGV[2:]);
  END IF;
  same_row := TG_OP = 'UPDATE' AND old_key IS NOT DISTINCT FROM new_key;
  IF old_row IS NOT NULL AND NOT same_row THEN
    INSERT INTO "@schema@".events (object, key, verb, data) VALUES (TG_ARGV[0], old_key, 'deleted', old_row);
  END IF;
  IF new_row IS NOT NULL THEN
    INSERT INTO "@schema@".events (object, key, verb, data)
    VALUES (TG_ARGV[0], new_key, CASE WHEN same_row THEN 'updated' ELSE 'created' END, new_row);
  END IF;
  IF TG_ARGV[1] = 'true' THEN
    PERFORM pg_notify('@schema@', '');
  END IF;
  RETURN NULL;
END $$;

-- Puts the trigger on a table, which is named exactly, or else as in SQL.
CREATE OR REPLACE FUNCTION "@schema@".watch(name text, object text, notify boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
  target regclass;
  arguments text;
BEGIN
  SELECT c.oid INTO target FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE n.nspname || '.' || c.relname = watch.name OR (c.relname::text = watch.name AND pg_table_is_visible(c.oid));
  target := coalesce(target, to_regclass(watch.name));
  IF target IS NULL OR target = '"@schema@".events'::regclass THEN
    RAISE 'the application has no table %', watch.name;
  END IF;
  SELECT string_agg(format(', %L', a.attname), '' ORDER BY k.place) INTO arguments
  FROM pg_constraint p, unnest(p.conkey) WITH ORDINALITY k (number, place), pg_attribute a
  WHERE p.conrelid = target AND p.contype = 'p' AND a.attrelid = target AND a.attnum = k.number;
  -- Triggers fire in the order of their names, and ours must see a change before another makes the next.
  EXECUTE format(
    'CREATE OR REPLACE TRIGGER "_@schema@_capture" AFTER INSERT OR UPDATE OR DELETE ON %s '
    'FOR EACH ROW EXECUTE FUNCTION "@schema@".capture(%L, %L%s)', target, object, notify::text, arguments);
END $$;

REVOKE ALL ON FUNCTION "@schema@".emit, "@schema@".capture, "@schema@".watch FROM PUBLIC;
