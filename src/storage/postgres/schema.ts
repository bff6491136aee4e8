import type { Client } from 'pg'
import { CovercastError } from '../../protocol/errors.js'

const FORMAT = 'covercast-postgres-1'

/** Whether a table, named with its schema, is one of those made here. A role called `covercast` finds them first. */
export const isStoreTable = (name: string): boolean =>
  /^covercast\.(format|logs|leases|standbys|entries|batches)$/.test(name)

/** The first key of this product's advisory locks. The second is a log's id, or 0 while tables or logs are made. */
export const LOCK_CLASS = 0x636f7665
const LOCK_LOGS = `SELECT pg_advisory_xact_lock(${LOCK_CLASS}, 0)`

const OFTEN_CHANGED = 'fillfactor = 50, autovacuum_vacuum_scale_factor = 0.05'

// A commit locks its row of `logs` for as long as a replica keeps it waiting, so the lease has a row of its own.
// `chunk + 0` keeps a planner with no statistics yet from walking all types' batches to find those of one.
const CREATE = `${LOCK_LOGS};
DO $$ BEGIN
  IF EXISTS (SELECT FROM pg_tables WHERE schemaname = 'covercast' AND tablename = 'format') THEN RETURN; END IF;
  IF NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'covercast') THEN CREATE SCHEMA covercast; END IF;
  CREATE TABLE covercast.format (version text PRIMARY KEY);
  INSERT INTO covercast.format VALUES ('${FORMAT}');
  CREATE TABLE covercast.logs (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text NOT NULL UNIQUE,
    writer uuid, commits bigint NOT NULL DEFAULT 0
  ) WITH (${OFTEN_CHANGED});
  CREATE TABLE covercast.leases (
    log int PRIMARY KEY, holder uuid, address text, renewed timestamptz NOT NULL DEFAULT now()
  ) WITH (${OFTEN_CHANGED});
  CREATE TABLE covercast.standbys (
    log int, address text, seen timestamptz NOT NULL, PRIMARY KEY (log, address)
  ) WITH (${OFTEN_CHANGED});
  CREATE TABLE covercast.entries (
    log int, key bytea, value bytea NOT NULL, PRIMARY KEY (log, key)
  ) WITH (${OFTEN_CHANGED});
  CREATE TABLE covercast.batches (
    log int, type int, chunk bigint, stamp bigint NOT NULL, first bigint NOT NULL, last bigint NOT NULL,
    count int NOT NULL, record_bytes int NOT NULL, bytes bytea NOT NULL, PRIMARY KEY (log, type, chunk)
  ) WITH (autovacuum_vacuum_scale_factor = 0.02, toast.autovacuum_vacuum_scale_factor = 0.02);
  CREATE INDEX ON covercast.batches (log, (chunk + 0));
  BEGIN
    ALTER TABLE covercast.batches ALTER bytes SET COMPRESSION lz4;
    ALTER TABLE covercast.entries ALTER value SET COMPRESSION lz4;
  EXCEPTION WHEN feature_not_supported THEN
    ALTER TABLE covercast.batches ALTER bytes SET STORAGE EXTERNAL;
  END;
END $$`

/**
 * Every statement here has one good plan, a walk along an index, whatever the statistics say of a table that has just
 * been made or emptied. The rest undoes defaults that a database may have been given for other work.
 */
export const SESSION_SETTINGS = `SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_sort = off;
  SET jit = off; SET max_parallel_workers_per_gather = 0; SET plan_cache_mode = force_generic_plan;
  SET statement_timeout = 0; SET lock_timeout = 0; SET idle_session_timeout = 0;
  SET idle_in_transaction_session_timeout = '1min'; SET default_transaction_isolation = 'read committed';
  SET bytea_output = hex; SET client_min_messages = warning;
  SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') <> 'remote_apply'`

/** Makes the tables if there are none, and refuses those of another format. */
export async function ensureSchema(client: Client): Promise<void> {
  await client.query(CREATE)
  const { rows } = await client.query('SELECT version FROM covercast.format')
  if (rows[0]?.version === FORMAT) return
  throw new CovercastError(
    'unknown_format',
    `The database "${client.database}" has format "${rows[0]?.version}", and this version reads only "${FORMAT}". Run the version that wrote it, or choose another database`,
  )
}

/** Statements that make a log unless there is one of that name, or `unless` holds. `name` is a quoted literal. */
export function createLog(name: string, unless = 'false'): string {
  return `${LOCK_LOGS};
    WITH made AS (
      INSERT INTO covercast.logs (name) SELECT ${name}
      WHERE NOT (${unless} OR EXISTS (SELECT FROM covercast.logs WHERE name = ${name})) RETURNING id
    ) INSERT INTO covercast.leases (log) SELECT id FROM made`
}
