-- Format 1. Times are Unix microseconds on the server's clock.
-- States: 0 pending, 1 running, 2 dead, 3 unhandled, 4 claimed, 5 finished.
BEGIN ISOLATION LEVEL READ COMMITTED;
-- "hookseal" in ASCII: processes that start together take turns.
SELECT pg_advisory_xact_lock(7525356009530089836);

DO $setup$ BEGIN
IF EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'hookseal_format') THEN
    RETURN;
END IF;

CREATE TABLE hookseal_format AS SELECT 1::bigint AS version;

CREATE TABLE hookseal_events (
    id bytea PRIMARY KEY,
    scope text COLLATE "C" NOT NULL,
    key text NOT NULL,
    state bigint NOT NULL,
    token bigint NOT NULL,
    attempts bigint NOT NULL,
    received bigint NOT NULL,
    due bigint NOT NULL,
    error bytea NOT NULL,
    facts bytea NOT NULL,
    body bytea NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0.02);
CREATE INDEX hookseal_due ON hookseal_events (scope, state, due);

CREATE OR REPLACE FUNCTION hookseal_now() RETURNS bigint LANGUAGE sql
AS 'SELECT (date_part(''epoch'', clock_timestamp()) * 1000000)::bigint';

-- Performs a batch of operations. Each gives a row with its status (0 stale, 1 applied, 2 duplicate,
-- 3 busy, 4 taken); a take then gives one more for each event.
CREATE OR REPLACE FUNCTION hookseal_execute(
    verbs text[], ids bytea[], scopes text[], keys text[], tokens bigint[],
    durations bigint[], numbers bigint[], texts bytea[], bodies bytea[]
) RETURNS TABLE (op bigint, status bigint, taken hookseal_events)
LANGUAGE plpgsql
-- A plan made while the table is empty is kept when it is large.
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET lock_timeout = '4s'
AS $execute$
DECLARE
    o record;
    began bigint := hookseal_now();
    clock bigint;
    ends bigint;
    wanted bigint;
    sweep text;
BEGIN
    -- Rows are locked in order of id, and takes, which never wait, come last: no batches deadlock.
    FOR o IN
        SELECT * FROM unnest(verbs, ids, scopes, keys, tokens, durations, numbers, texts, bodies)
            WITH ORDINALITY AS u (verb, id, scope, key, token, millis, number, text, body, place)
        ORDER BY verb = 'take', id, place
    LOOP
        op := o.place;
        clock := hookseal_now();
        ends := clock + o.millis * 1000;
        CASE o.verb
        WHEN 'accept', 'claim' THEN
            INSERT INTO hookseal_events AS e VALUES (
                o.id, o.scope, o.key, CASE o.verb WHEN 'accept' THEN 0 ELSE 4 END, o.token, 0, clock,
                CASE o.verb WHEN 'accept' THEN began + o.place ELSE ends END, '', o.text, o.body)
            ON CONFLICT (id) DO UPDATE SET
                state = excluded.state, token = excluded.token, attempts = 0, received = clock,
                due = excluded.due, facts = excluded.facts, body = excluded.body
            WHERE e.state >= 4 AND (e.due <= clock OR e.state = 4 AND e.token = o.token);
            status := 1;
            IF NOT FOUND THEN
                SELECT CASE state WHEN 4 THEN 3 ELSE 2 END INTO status
                FROM hookseal_events WHERE id = o.id;
            END IF;
            RETURN NEXT;
            CONTINUE;
        WHEN 'take' THEN
            DELETE FROM hookseal_events WHERE id = ANY (ARRAY(
                SELECT id FROM hookseal_events WHERE scope = o.scope AND state = 3 AND due <= clock
                LIMIT 256 FOR UPDATE SKIP LOCKED));
            status := 4;
            RETURN NEXT;
            wanted := o.number;
            FOR source IN REVERSE 1..0 LOOP
                FOR taken IN
                    SELECT * FROM hookseal_events WHERE scope = o.scope AND state = source AND due <= clock
                    ORDER BY due LIMIT wanted FOR UPDATE SKIP LOCKED
                LOOP
                    UPDATE hookseal_events
                    SET state = 1, token = o.token, due = ends, attempts = attempts + 1
                    WHERE id = taken.id;
                    wanted := wanted - 1;
                    RETURN NEXT;
                END LOOP;
            END LOOP;
            taken := NULL;
            CONTINUE;
        WHEN 'renew' THEN
            UPDATE hookseal_events SET due = ends WHERE id = o.id AND token = o.token;
        WHEN 'complete', 'discard' THEN
            UPDATE hookseal_events SET state = 5, token = 0, due = ends, error = '', facts = '', body = ''
            WHERE id = o.id AND token = o.token AND (o.verb = 'complete' OR state IN (0, 2, 3));
            IF get_byte(o.id, 15) % 32 = 0 THEN
                sweep := o.scope;
            END IF;
        WHEN 'release' THEN
            DELETE FROM hookseal_events WHERE id = o.id AND token = o.token AND state = 4;
        WHEN 'shelve' THEN
            UPDATE hookseal_events
            SET state = o.number % 4, token = 0, due = ends, error = o.text, attempts = attempts - o.number / 4
            WHERE id = o.id AND token = o.token AND state = 1;
        WHEN 'replay' THEN
            UPDATE hookseal_events SET state = 0, due = clock, attempts = 0
            WHERE id = o.id AND state IN (0, 2, 3);
        END CASE;
        status := FOUND::int;
        RETURN NEXT;
    END LOOP;

    -- One finishing id in 32 purges expired ones. A lapsed claim stays a day, since its holder may
    -- still complete it.
    IF sweep IS NOT NULL THEN
        FOR source IN 4..5 LOOP
            DELETE FROM hookseal_events WHERE id = ANY (ARRAY(
                SELECT id FROM hookseal_events
                WHERE scope = sweep AND state = source AND due <= clock - (5 - source) * 86400000000
                LIMIT 256 + cardinality(ids) FOR UPDATE SKIP LOCKED));
        END LOOP;
    END IF;

    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
END $execute$;
END $setup$;
COMMIT;
