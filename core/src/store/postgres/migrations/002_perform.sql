-- Format 2: the operations.

-- An event's progress, as the client reads it.
CREATE FUNCTION hookseal_progress(e hookseal_queue, due bigint, clock bigint) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT json_build_array(
        e.key, e.state, e.attempts, e.interrupted, e.received, due, clock, encode(e.error, 'hex'),
        coalesce(encode(e.conversation, 'hex'), ''), e.line IS NULL, e.leader, e.notes, e.lane)::text
$$;

-- Performs a batch of operations. Each gives rows with its place in the batch and a word:
--   applied, duplicate, busy, stale   the answer; the first has a detail if it gave a line a new head
--   event    an event that was taken
--   unread   the ids of further ones, when each had been due, and their size
--   lane     a lane that has an event due
--   more     a poll forgot as many events of a lane as it may
--
-- The server sends these rows before it commits. So they stay few enough for a socket's buffer, and a
-- client that stops reading holds no lock. It reads the `unread` events with a query of its own.
CREATE FUNCTION hookseal_perform(
    clock_offset bigint, locks int[], verbs text[], ids bytea[], scopes text[], keys text[], lanes text[],
    conversations bytea[], tokens bigint[], durations bigint[], details text[], envelopes bytea[], bodies bytea[],
    notifies boolean
) RETURNS TABLE (op bigint, word text, detail text, event_envelope bytea, event_body bytea, event_steps bytea)
LANGUAGE plpgsql
-- A plan made while the table is empty is kept when it is large.
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET lock_timeout = '4s'
SET plan_cache_mode = force_generic_plan
AS $perform$
DECLARE
    o record;
    head record;
    event hookseal_queue;
    given json;
    began bigint;
    clock bigint;
    arrival bigint;
    ends bigint;
    sweep text;
    source hookseal_state;
    wanted bigint;
    room bigint;
    sendable bigint := 32768;
    chosen bytea[];
    dues bigint[];
    sizes bigint[];
    first_unread int;
    accepted bytea[];
BEGIN
    -- An event that enters a line must not miss that its head is leaving, so each conversation is changed
    -- by one batch at a time. The server has room for about 64 locks a connection. A batch that needs
    -- more locks all conversations instead.
    IF cardinality(locks) > 64 THEN
        PERFORM pg_advisory_xact_lock('hookseal_queue'::regclass::int, 0);
    ELSIF cardinality(locks) > 0 THEN
        PERFORM pg_advisory_xact_lock_shared('hookseal_queue'::regclass::int, 0);
        PERFORM pg_advisory_xact_lock('hookseal_queue'::regclass::int, number) FROM unnest(locks) AS number;
    END IF;
    began := hookseal_now() + clock_offset;

    -- Those locks are in order, rows are locked in order of id, and takes and polls, which never wait
    -- for a row, come last. So no two batches deadlock.
    FOR o IN
        SELECT *, CASE WHEN verb = 'accept' AND conversation IS NOT NULL THEN (
            SELECT received FROM hookseal_queue WHERE line = u.conversation ORDER BY due DESC LIMIT 1) END AS last_in_line
        FROM unnest(verbs, ids, scopes, keys, lanes, conversations, tokens, durations, details, envelopes, bodies)
            WITH ORDINALITY
            AS u (verb, id, scope, key, lane, conversation, token, millis, details, envelope, body, place)
        ORDER BY id NULLS LAST, place
    LOOP
        op := o.place;
        detail := NULL;
        -- The events of one batch keep their order of arrival.
        clock := began + o.place;
        ends := clock + o.millis * 1000;
        CASE o.verb
        WHEN 'accept', 'claim' THEN
            word := 'applied';
            arrival := greatest(began, o.last_in_line) + o.place;
            LOOP
                -- A duplicate must not change its line.
                IF o.conversation IS NOT NULL THEN
                    PERFORM FROM hookseal_queue WHERE id = o.id AND (state < 'claimed' OR due > clock) FOR UPDATE;
                    IF NOT FOUND THEN
                        ends := hookseal_enter(o.conversation, arrival, clock);
                    END IF;
                END IF;
                INSERT INTO hookseal_queue AS e (
                    id, scope, key, lane, conversation, line, state, token, attempts, received, due, error,
                    terms, envelope, body)
                VALUES (
                    o.id, o.scope, o.key, o.lane, o.conversation, o.conversation,
                    CASE o.verb WHEN 'accept' THEN 'pending'::hookseal_state ELSE 'claimed' END,
                    o.token, 0, arrival, ends, '', nullif(o.details, '')::bigint[], o.envelope, o.body)
                ON CONFLICT (id) DO UPDATE SET
                    lane = excluded.lane, conversation = excluded.conversation, line = excluded.line,
                    state = excluded.state, token = excluded.token, attempts = 0, interrupted = false,
                    received = arrival, due = ends, terms = excluded.terms,
                    envelope = excluded.envelope, body = excluded.body
                WHERE e.state >= 'claimed' AND (e.due <= clock OR e.state = 'claimed' AND e.token = o.token);
                IF FOUND THEN
                    accepted := accepted || o.id;
                    EXIT;
                END IF;
                SELECT state, until INTO head FROM hookseal_queue WHERE id = o.id;
                IF head.until <= clock THEN
                    -- Its time is up, but no poll has forgotten it yet.
                    PERFORM hookseal_forget(o.id, clock);
                    CONTINUE;
                END IF;
                word := CASE head.state WHEN 'claimed' THEN 'busy' ELSE 'duplicate' END;
                -- A receiver has just claimed it, and it may have parked the head for nothing.
                PERFORM hookseal_hand_over(o.conversation, clock);
                EXIT;
            END LOOP;
            RETURN NEXT;
            CONTINUE;
        WHEN 'renew' THEN
            UPDATE hookseal_queue SET due = ends WHERE id = o.id AND token = o.token;
        WHEN 'complete', 'finish', 'discard' THEN
            word := 'applied';
            IF o.verb = 'complete' THEN
                UPDATE hookseal_queue SET state = 'finished', token = 0, due = ends
                WHERE id = o.id AND token = o.token AND state::text = 'claimed';
            ELSE
                given := o.details;
                UPDATE hookseal_queue SET
                    state = 'done', lane = '', line = NULL, token = 0, until = ends,
                    due = clock + (given->>'time')::bigint * 1000, notes = given->>'notes', steps = o.body,
                    body = CASE WHEN (given->>'keeps_body')::boolean THEN body ELSE '' END
                WHERE id = o.id AND token = o.token AND CASE o.verb WHEN 'finish' THEN state::text = 'running'
                    ELSE state::text IN ('pending', 'dead', 'unhandled') AND coalesce(leader, key) = key END
                RETURNING conversation, leader, due, notes, ARRAY[id] AS members INTO head;
            END IF;
            IF NOT FOUND THEN
                PERFORM FROM hookseal_queue
                WHERE id = o.id AND o.verb != 'discard' AND (until > clock OR state::text = 'finished' AND due > clock);
                word := CASE WHEN FOUND THEN 'duplicate' ELSE 'stale' END;
            ELSIF o.verb != 'complete' THEN
                IF head.leader IS NOT NULL THEN
                    UPDATE hookseal_queue SET leader = NULL WHERE id = o.id;
                    WITH followers AS (
                        UPDATE hookseal_queue SET
                            state = 'done', lane = '', line = NULL, leader = NULL, until = ends, due = head.due,
                            notes = head.notes, steps = o.body,
                            body = CASE WHEN (given->>'keeps_body')::boolean THEN body ELSE '' END
                        WHERE line = o.id RETURNING id)
                    SELECT head.members || array_agg(id) INTO head.members FROM followers;
                    sweep := o.scope;
                END IF;
                IF head.due = clock THEN
                    PERFORM hookseal_forget(id, clock) FROM unnest(head.members) AS id;
                END IF;
                IF head.conversation IS NOT NULL THEN
                    detail := hookseal_hand_over(head.conversation, clock);
                END IF;
            END IF;
            IF get_byte(o.id, 15) % 32 = 0 THEN
                sweep := o.scope;
            END IF;
            RETURN NEXT;
            CONTINUE;
        WHEN 'release' THEN
            DELETE FROM hookseal_queue WHERE id = o.id AND token = o.token AND state::text = 'claimed';
        WHEN 'reschedule' THEN
            SELECT * INTO event FROM hookseal_queue
            WHERE id = o.id AND token = o.token AND state::text = 'running' FOR UPDATE;
            IF FOUND THEN
                given := o.details;
                event.state := given->>'state';
                event.lane := o.lane;
                event.error := o.body;
                event.notes := given->>'notes';
                event.attempts := event.attempts - (NOT (given->>'attempted')::boolean)::int;
                detail := hookseal_put(event, ends, (given->>'holds')::boolean, clock);
            END IF;
        WHEN 'record_step' THEN
            UPDATE hookseal_queue SET steps = steps || o.body
            WHERE id = o.id AND token = o.token AND state::text = 'running';
        WHEN 'replay' THEN
            SELECT * INTO event FROM hookseal_queue
            WHERE id = o.id AND state::text = o.details AND state::text != 'running' AND coalesce(leader, key) = key
            FOR UPDATE;
            IF FOUND THEN
                IF event.state = 'done' THEN
                    event.error := '';
                    event.steps := '';
                END IF;
                event.state := 'pending';
                event.lane := o.lane;
                event.attempts := 0;
                event.notes := '';
                event.steps := event.steps || o.body;
                detail := hookseal_put(event, clock, true, clock);
            END IF;
        WHEN 'label' THEN
            SELECT * INTO event FROM hookseal_queue WHERE id = o.id AND lane = '%' FOR UPDATE;
            IF FOUND THEN
                event.lane := o.lane;
                event.conversation := o.conversation;
                detail := hookseal_put(event, event.due, o.details::boolean, clock);
            END IF;
        WHEN 'gather', 'disband' THEN
            UPDATE hookseal_queue SET leader = CASE o.verb WHEN 'gather' THEN key END
            WHERE id = o.id AND token = o.token AND (line = conversation) IS TRUE RETURNING * INTO event;
            word := CASE WHEN FOUND THEN 'applied' ELSE 'stale' END;
            IF FOUND AND o.verb = 'gather' THEN
                -- The body is the ids of the events to gather, one after another.
                FOR at IN 1 .. length(o.body) BY 16 LOOP
                    UPDATE hookseal_queue SET line = o.id, leader = o.key
                    WHERE id = substr(o.body, at, 16) AND (line = event.line AND due >= hookseal_parked()) IS TRUE;
                END LOOP;
                PERFORM hookseal_follow(event);
            ELSIF FOUND THEN
                UPDATE hookseal_queue SET line = conversation, leader = NULL, state = 'pending', attempts = 0, error = ''
                WHERE line = o.id;
            END IF;
            RETURN NEXT;
            CONTINUE;
        WHEN 'take' THEN
            given := o.details;
            -- A repeat waits here until the take whose answer was lost has ended.
            PERFORM pg_advisory_xact_lock(o.token);
            chosen := '{}';
            IF (given->>'is_repeat')::boolean THEN
                SELECT coalesce(array_agg(id ORDER BY received), '{}'), array_agg(0),
                    array_agg(length(envelope) + length(body) + length(steps) ORDER BY received)
                INTO chosen, dues, sizes
                FROM hookseal_queue WHERE state = 'running' AND scope = o.scope AND lane = o.lane AND token = o.token;
            END IF;
            IF chosen = '{}' THEN
                dues := '{}';
                sizes := '{}';
                wanted := given->>'max';
                room := given->>'max_bytes';
                FOREACH source IN ARRAY ARRAY['running', 'pending'] LOOP
                    CONTINUE WHEN source = 'running' AND NOT (given->>'lapsed')::boolean;
                    FOR head IN
                        SELECT id, due, length(envelope) + length(body) + length(steps) AS size FROM hookseal_queue
                        WHERE state = source AND scope = o.scope AND lane = o.lane
                            AND due >= CASE source WHEN 'pending' THEN (given->>'due_from')::bigint ELSE 0 END
                            AND due <= CASE WHEN source = 'pending' AND (given->>'ahead')::boolean
                                THEN hookseal_parked() - 1 ELSE clock END
                        ORDER BY due LIMIT wanted FOR UPDATE SKIP LOCKED
                    LOOP
                        EXIT WHEN room <= 0;
                        chosen := chosen || head.id;
                        dues := dues || head.due;
                        sizes := sizes || head.size::bigint;
                        wanted := wanted - 1;
                        room := room - head.size;
                    END LOOP;
                END LOOP;
                CONTINUE WHEN chosen = '{}';
                UPDATE hookseal_queue SET
                    interrupted = state = 'running', state = 'running', token = o.token, due = ends,
                    attempts = attempts + 1
                WHERE id = ANY (chosen);
            END IF;
            first_unread := 1;
            WHILE first_unread <= cardinality(chosen) AND sizes[first_unread] < sendable LOOP
                sendable := sendable - sizes[first_unread] - 256;
                first_unread := first_unread + 1;
            END LOOP;
            RETURN QUERY
                SELECT o.place, 'event', hookseal_progress(e, c.due, clock), e.envelope, e.body, e.steps
                FROM unnest(chosen[:first_unread - 1], dues[:first_unread - 1]) WITH ORDINALITY AS c (id, due, place)
                JOIN hookseal_queue AS e ON e.id = c.id ORDER BY c.place;
            IF first_unread <= cardinality(chosen) THEN
                word := 'unread';
                SELECT json_build_array(array_agg(encode(id, 'hex')), array_agg(due), sum(size)) INTO detail
                FROM unnest(chosen[first_unread:], dues[first_unread:], sizes[first_unread:]) AS c (id, due, size);
                RETURN NEXT;
            END IF;
            CONTINUE;
        WHEN 'poll' THEN
            -- Each step finds the longest due event of the next lane, without reading the rest.
            SELECT 'pending'::hookseal_state AS state, ''::text COLLATE "C" AS scope,
                ''::text COLLATE "C" AS lane, 0::bigint AS due INTO head;
            LOOP
                SELECT state, scope, lane, due INTO head FROM hookseal_queue
                WHERE (state, scope, lane) > (head.state, head.scope, head.lane)
                ORDER BY state, scope, lane, due LIMIT 1;
                EXIT WHEN NOT FOUND OR head.state > 'done';
                CONTINUE WHEN head.due > ends;
                IF head.state > 'running' THEN
                    chosen := ARRAY(
                        SELECT id FROM hookseal_queue
                        WHERE state = head.state AND scope = head.scope AND lane = head.lane AND due <= clock
                        ORDER BY due LIMIT 1024 FOR UPDATE SKIP LOCKED);
                    PERFORM hookseal_forget(id, clock) FROM unnest(chosen) AS id;
                    IF cardinality(chosen) = 1024 THEN
                        word := 'more';
                        RETURN NEXT;
                    END IF;
                ELSE
                    word := 'lane';
                    detail := json_build_array(head.scope, head.lane, head.state = 'running', head.due);
                    RETURN NEXT;
                END IF;
            END LOOP;
            CONTINUE;
        WHEN 'announce' THEN
            DELETE FROM hookseal_workers WHERE token = ANY (ARRAY(
                SELECT token FROM hookseal_workers WHERE until <= clock - clock_offset FOR UPDATE SKIP LOCKED));
            INSERT INTO hookseal_workers VALUES (o.token, o.details, ends)
            ON CONFLICT (token) DO UPDATE SET routes = excluded.routes, until = excluded.until;
        END CASE;
        word := CASE WHEN FOUND THEN 'applied' ELSE 'stale' END;
        RETURN NEXT;
    END LOOP;

    IF accepted IS NOT NULL THEN
        INSERT INTO hookseal_terms
        SELECT unnest(terms), received, id FROM hookseal_queue WHERE id = ANY (accepted);
    END IF;

    -- One finishing id in 32 purges expired ones. A lapsed claim stays a day, since its holder may
    -- still complete it.
    IF sweep IS NOT NULL THEN
        FOREACH source IN ARRAY ARRAY['claimed', 'finished'] LOOP
            DELETE FROM hookseal_queue WHERE id = ANY (ARRAY(
                SELECT id FROM hookseal_queue
                WHERE state = source AND scope = sweep AND lane = ''
                    AND due <= clock - (source = 'claimed')::int * 86400000000
                LIMIT 256 + cardinality(ids) FOR UPDATE SKIP LOCKED));
        END LOOP;
    END IF;

    IF notifies THEN
        NOTIFY hookseal;
    END IF;
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
END $perform$;
