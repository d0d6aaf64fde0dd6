-- Each sandbox row in the form that Daval's events carry.

CREATE VIEW clock_text (now) AS
SELECT strftime('%Y-%m-%dT%H:%M:%S', now / 1000, 'unixepoch') || printf('.%03dZ', now % 1000)
FROM clock;

CREATE VIEW route_labels (id, label) AS
SELECT id,
    (SELECT coalesce(group_concat(
        CASE day.key WHEN 0 THEN '' WHEN json_array_length(operation_days) - 1 THEN ' y '
            ELSE ', ' END
        || json_extract(
            '["Domingo","Lunes","Martes","Miércoles","Jueves","Viernes","Sábado"]',
            '$[' || day.value || ']'),
        ''), 'Sin días')
    FROM json_each(operation_days) AS day)
    || ' · cierra '
    || CASE cutoff_days_before WHEN 0 THEN 'el mismo día' WHEN 1 THEN '1 día antes'
        ELSE cutoff_days_before || ' días antes' END
    || ' a las ' || cutoff_time
FROM routes;

CREATE VIEW route_json (id, json) AS
SELECT id, json_object(
    'id', id, 'name', name, 'active', json(iif(active, 'true', 'false')),
    'schedule', json_object(
        'operationDays', json(operation_days), 'frequency', frequency, 'anchorDate', anchor_date,
        'cutoffDaysBefore', cutoff_days_before, 'cutoffTime', cutoff_time,
        'label', (SELECT label FROM route_labels WHERE id = route.id)),
    'branchIds', json((SELECT json_group_array(id) FROM branches
        WHERE route_id = route.id AND active)))
FROM routes AS route;

CREATE VIEW branch_json (id, json) AS
SELECT id, json_object(
    'id', id, 'name', name, 'city', city, 'address', address,
    'active', json(iif(active, 'true', 'false')),
    'company', json((SELECT json_object('id', id, 'name', name) FROM companies
        WHERE id = company_id)),
    'advisor', json((SELECT json_object('id', id, 'name', name) FROM users WHERE id = advisor_id)),
    'route', json((SELECT json_object('id', id, 'name', name, 'schedule', label)
        FROM routes JOIN route_labels USING (id) WHERE id = route_id)))
FROM branches;

CREATE VIEW client_json (id, json) AS
SELECT id, json_object(
    'id', id, 'name', name, 'email', email, 'nit', nit,
    'active', json(iif(active, 'true', 'false')),
    'company', json((SELECT json_object('id', id, 'name', name) FROM companies
        WHERE id = company_id)),
    'branch', json((SELECT json_object('id', id, 'name', name) FROM branches WHERE id = branch_id)),
    'priceList', json((SELECT json_object('id', id, 'name', name) FROM price_lists
        WHERE id = price_list_id)),
    'phones', json(phones))
FROM clients;

CREATE VIEW quotation_json (id, json) AS
SELECT quotation.id, json_object(
    'id', quotation.id, 'code', printf('COT-%06d', number), 'status', status, 'source', source,
    'total', total, 'notes', notes, 'routeDate', route_date,
    'clientId', client_id, 'clientName', coalesce(client.name, ''),
    'company', json((SELECT json_object('id', id, 'name', name) FROM companies
        WHERE id = client.company_id)),
    'branch', json((SELECT json_object('id', id, 'name', name) FROM branches
        WHERE id = client.branch_id)),
    'advisor', json((SELECT json_object('id', id, 'name', name) FROM users WHERE id = advisor_id)),
    'siigo', json_object('quotationId', siigo_quotation_id, 'url', siigo_url),
    'createdAt', created_at, 'updatedAt', updated_at, 'items', json(items))
FROM quotations AS quotation LEFT JOIN clients AS client ON client.id = client_id;

CREATE VIEW comment_json (id, json) AS
SELECT id, json_object(
    'id', id, 'text', text, 'createdAt', created_at,
    'author', json((SELECT json_object('id', id, 'name', name, 'role', role) FROM users
        WHERE id = author_id)))
FROM comments;

CREATE VIEW entities (entity, id, json) AS
SELECT 'quotation', id, json FROM quotation_json
UNION ALL SELECT 'comment', id, json FROM comment_json
UNION ALL SELECT 'client', id, json FROM client_json
UNION ALL SELECT 'branch', id, json FROM branch_json
UNION ALL SELECT 'route', id, json FROM route_json;

-- An event's body with its entity as it stands now, or as it last stood.
CREATE VIEW current_bodies (event, body) AS
SELECT seq, coalesce(
    (SELECT json_set(body, '$.data.' || entity, json(json)) FROM entities
    WHERE entity = event.entity AND id = event.entity_id),
    body)
FROM events AS event;
