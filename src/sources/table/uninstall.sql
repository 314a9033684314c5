DO $$
DECLARE
  unsent bigint;
BEGIN
  IF to_regclass('"@schema@".event_store') IS NULL THEN
    RETURN;
  END IF;
  -- The triggers go with their function.
  DROP FUNCTION IF EXISTS "@schema@".capture CASCADE;
  DROP FUNCTION IF EXISTS "@schema@".emit, "@schema@".watch, "@schema@".key_of;

  LOCK TABLE "@schema@".events;
  SELECT count(*) INTO unsent FROM "@schema@".events WHERE status <> 'done';
  IF unsent > 0 AND NOT @force@ THEN
    RAISE WARNING '"@schema@".events stays, since % of its records are new or failed. '
      'Uninstall again once a worker has sent them, or with --force to drop them.', unsent;
    RETURN;
  END IF;
  DROP TABLE "@schema@".events, "@schema@".event_store;
  BEGIN
    DROP SCHEMA "@schema@";
  EXCEPTION WHEN dependent_objects_still_exist OR insufficient_privilege THEN
    NULL; -- The schema is not ours alone.
  END;
END $$;
