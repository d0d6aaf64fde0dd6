-- Records Daval's events in the transaction of the change that causes them.

-- Inserting into a view with an INSTEAD OF trigger is SQLite's way to call a procedure.
CREATE VIEW fire (type, entity, id, data) AS SELECT NULL, NULL, NULL, NULL WHERE 0;
CREATE TRIGGER fire_event INSTEAD OF INSERT ON fire
BEGIN
    INSERT INTO events (id, type, source, created_at, entity, entity_id, body)
    SELECT $uuid, NEW.type,
        (SELECT source FROM quotations WHERE NEW.entity = 'quotation' AND id = NEW.id),
        now, NEW.entity, NEW.id, ''
    FROM clock;

    UPDATE events SET body = json_object(
        'id', id, 'type', type, 'apiVersion', $version,
        'createdAt', (SELECT now FROM clock_text),
        'data', json_set(NEW.data, '$.' || entity,
            json((SELECT json FROM entities WHERE entity = NEW.entity AND id = NEW.id))))
    WHERE seq = last_insert_rowid();
END;

-- `fields` is a JSON list with a name for each field that changed and null for the others.
CREATE VIEW fire_updated (entity, id, fields) AS SELECT NULL, NULL, NULL WHERE 0;
CREATE TRIGGER fire_updated_event INSTEAD OF INSERT ON fire_updated
BEGIN
    INSERT INTO fire
    SELECT NEW.entity || '.updated', NEW.entity, NEW.id, json_object('changes', json(changes))
    FROM (SELECT json_group_array(value) AS changes FROM json_each(NEW.fields) WHERE type = 'text')
    WHERE changes <> '[]';
END;

-- Keeps a row's last state in its events, for retries after it is gone.
CREATE VIEW freeze (entity, id) AS SELECT NULL, NULL WHERE 0;
CREATE TRIGGER freeze_events INSTEAD OF INSERT ON freeze
BEGIN
    UPDATE events SET body = (SELECT body FROM current_bodies WHERE event = events.seq)
    WHERE entity = NEW.entity AND entity_id = NEW.id;
END;

CREATE TRIGGER quotation_created AFTER INSERT ON quotations
BEGIN
    UPDATE quotations SET (created_at, updated_at) =
        (SELECT coalesce(created_at, now), coalesce(updated_at, now) FROM clock_text)
    WHERE number = NEW.number;
    INSERT INTO fire VALUES ('quotation.created', 'quotation', NEW.id, '{}');
END;

CREATE TRIGGER quotation_updated AFTER UPDATE OF
    status, total, notes, route_date, client_id, advisor_id, siigo_quotation_id, siigo_url, items
ON quotations
BEGIN
    UPDATE quotations SET updated_at = (SELECT now FROM clock_text) WHERE number = NEW.number;
    INSERT INTO fire
    SELECT 'quotation.' || name, 'quotation', NEW.id,
        json_object('status', NEW.status, 'previousStatus', OLD.status)
    FROM (SELECT 'status_changed' AS name UNION ALL SELECT NEW.status)
    WHERE NEW.status <> OLD.status AND name IN ('status_changed', 'approved', 'rejected');
END;

CREATE TRIGGER comment_added AFTER INSERT ON comments
BEGIN
    UPDATE comments SET created_at = coalesce(created_at, (SELECT now FROM clock_text))
    WHERE id = NEW.id;
    INSERT INTO fire
    SELECT 'quotation.comment_added', 'quotation', NEW.quotation_id,
        json_object('comment', json(json))
    FROM comment_json WHERE id = NEW.id;
END;

CREATE TRIGGER client_created AFTER INSERT ON clients
BEGIN
    INSERT INTO fire VALUES ('client.created', 'client', NEW.id, '{"changes":[]}');
END;

CREATE TRIGGER client_updated AFTER UPDATE ON clients
BEGIN
    INSERT INTO fire_updated VALUES ('client', NEW.id, json_array(
        iif(NEW.name IS OLD.name, NULL, 'name'),
        iif(NEW.email IS OLD.email, NULL, 'email'),
        iif(NEW.active IS OLD.active, NULL, 'active'),
        iif(NEW.company_id IS OLD.company_id, NULL, 'company'),
        iif(NEW.branch_id IS OLD.branch_id, NULL, 'branch'),
        iif(NEW.price_list_id IS OLD.price_list_id, NULL, 'priceList'),
        iif(json(NEW.phones) IS json(OLD.phones), NULL, 'phones')));
END;

CREATE TRIGGER branch_updated AFTER UPDATE ON branches
BEGIN
    INSERT INTO fire_updated VALUES ('branch', NEW.id, json_array(
        iif(NEW.name IS OLD.name, NULL, 'name'),
        iif(NEW.address IS OLD.address, NULL, 'address'),
        iif(NEW.city IS OLD.city, NULL, 'city'),
        iif(NEW.route_id IS OLD.route_id, NULL, 'route'),
        iif(NEW.advisor_id IS OLD.advisor_id, NULL, 'advisor'),
        iif(NEW.active IS OLD.active, NULL, 'active')));
END;

CREATE TRIGGER route_updated AFTER UPDATE ON routes
BEGIN
    INSERT INTO fire_updated VALUES ('route', NEW.id, json_array(
        iif(NEW.name IS OLD.name, NULL, 'name'),
        iif(json(NEW.operation_days) IS json(OLD.operation_days), NULL, 'operationDays'),
        iif(NEW.frequency IS OLD.frequency, NULL, 'frequency'),
        iif(NEW.anchor_date IS OLD.anchor_date, NULL, 'anchorDate'),
        iif(NEW.cutoff_days_before IS OLD.cutoff_days_before, NULL, 'cutoffDaysBefore'),
        iif(NEW.cutoff_time IS OLD.cutoff_time, NULL, 'cutoffTime'),
        iif(NEW.active IS OLD.active, NULL, 'active')));
END;

CREATE TRIGGER quotation_deleted BEFORE DELETE ON quotations
BEGIN
    INSERT INTO freeze VALUES ('quotation', OLD.id);
END;

CREATE TRIGGER client_deleted BEFORE DELETE ON clients
BEGIN
    INSERT INTO freeze VALUES ('client', OLD.id);
END;

CREATE TRIGGER branch_deleted BEFORE DELETE ON branches
BEGIN
    INSERT INTO freeze VALUES ('branch', OLD.id);
END;

CREATE TRIGGER route_deleted BEFORE DELETE ON routes
BEGIN
    INSERT INTO freeze VALUES ('route', OLD.id);
END;
