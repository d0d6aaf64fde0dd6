-- A small copy of Daval's business data. Each CHECK is named "field: rule", which is what both
-- the API and a direct writer are told. Columns default to the seed rows.

CREATE TABLE companies (id TEXT NOT NULL PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE price_lists (id TEXT NOT NULL PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE users (
    id TEXT NOT NULL PRIMARY KEY,
    name TEXT NOT NULL,
    role TEXT NOT NULL DEFAULT 'advisor'
);

CREATE TABLE routes (
    id TEXT NOT NULL PRIMARY KEY DEFAULT ($uuid),
    name TEXT NOT NULL,
    active INTEGER NOT NULL DEFAULT 1 CONSTRAINT "active: must be 0 or 1" CHECK (active IN (0, 1)),
    operation_days TEXT NOT NULL DEFAULT '[1,4]'
        CONSTRAINT "operationDays: must be a list of days, from 0 (Sunday) to 6"
        CHECK (json_type(operation_days) = 'array'
            AND json(operation_days) NOT GLOB '[[]*[^0-6,]*]'
            AND json(operation_days) NOT GLOB '*[0-6][0-6]*'),
    frequency TEXT NOT NULL DEFAULT 'weekly',
    anchor_date TEXT
        CONSTRAINT "anchorDate: must be a date such as 2026-10-08"
        CHECK (anchor_date IS date(anchor_date, '+0 days')),
    cutoff_days_before INTEGER NOT NULL DEFAULT 1
        CONSTRAINT "cutoffDaysBefore: must be a whole number, 0 or more"
        CHECK (typeof(cutoff_days_before) = 'integer' AND cutoff_days_before >= 0),
    cutoff_time TEXT NOT NULL DEFAULT '16:00'
        CONSTRAINT "cutoffTime: must be a time such as 16:00"
        CHECK (cutoff_time IS strftime('%H:%M', cutoff_time))
);

CREATE TABLE branches (
    id TEXT NOT NULL PRIMARY KEY DEFAULT ($uuid),
    name TEXT NOT NULL,
    city TEXT,
    address TEXT,
    active INTEGER NOT NULL DEFAULT 1 CONSTRAINT "active: must be 0 or 1" CHECK (active IN (0, 1)),
    company_id TEXT DEFAULT 'company-1' REFERENCES companies,
    advisor_id TEXT DEFAULT 'user-1' REFERENCES users,
    route_id TEXT DEFAULT 'route-1' REFERENCES routes
);

CREATE TABLE clients (
    id TEXT NOT NULL PRIMARY KEY DEFAULT ($uuid),
    name TEXT NOT NULL,
    email TEXT,
    nit TEXT,
    active INTEGER NOT NULL DEFAULT 1 CONSTRAINT "active: must be 0 or 1" CHECK (active IN (0, 1)),
    company_id TEXT DEFAULT 'company-1' REFERENCES companies,
    branch_id TEXT DEFAULT 'branch-1' REFERENCES branches,
    price_list_id TEXT DEFAULT 'price-list-1' REFERENCES price_lists,
    phones TEXT NOT NULL DEFAULT '[]'
        CONSTRAINT "phones: must be a JSON list" CHECK (json_type(phones) = 'array')
);

CREATE TABLE quotations (
    -- Gives the code: 123 is COT-000123.
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE DEFAULT ($uuid),
    status TEXT NOT NULL DEFAULT 'pending'
        CONSTRAINT "status: must be draft, sent, pending, approved, rejected, synced or sent_to_siigo"
        CHECK (status IN
            ('draft', 'sent', 'pending', 'approved', 'rejected', 'synced', 'sent_to_siigo')),
    source TEXT NOT NULL DEFAULT 'web'
        CONSTRAINT "source: must be web or whatsapp" CHECK (source IN ('web', 'whatsapp')),
    total NUMERIC NOT NULL DEFAULT 0
        CONSTRAINT "total: must be a number" CHECK (typeof(total) IN ('integer', 'real')),
    notes TEXT,
    route_date TEXT
        CONSTRAINT "routeDate: must be a date such as 2026-10-08"
        CHECK (route_date IS date(route_date, '+0 days')),
    client_id TEXT NOT NULL DEFAULT 'client-1' REFERENCES clients,
    advisor_id TEXT DEFAULT 'user-1' REFERENCES users,
    siigo_quotation_id TEXT,
    siigo_url TEXT,
    items TEXT NOT NULL DEFAULT '[]'
        CONSTRAINT "items: must be a JSON list" CHECK (json_type(items) = 'array'),
    -- Triggers fill these two.
    created_at TEXT,
    updated_at TEXT
);

CREATE TABLE comments (
    id TEXT NOT NULL PRIMARY KEY DEFAULT ($uuid),
    quotation_id TEXT NOT NULL REFERENCES quotations (id) ON DELETE CASCADE,
    author_id TEXT DEFAULT 'user-1' REFERENCES users,
    text TEXT NOT NULL,
    created_at TEXT
);
CREATE INDEX comments_by_quotation ON comments (quotation_id);

INSERT INTO companies VALUES
    ('company-1', 'Ferretería El Tornillo S.A.S.'), ('company-2', 'Depósito La Viga Ltda.');
INSERT INTO price_lists VALUES ('price-list-1', 'Lista Mayorista'), ('price-list-2', 'Lista Detal');
INSERT INTO users VALUES ('user-1', 'Carlos Asesor', 'advisor'), ('user-2', 'Inés Admin', 'admin');
INSERT INTO routes (id, name, operation_days) VALUES
    ('route-1', 'Ruta Norte', '[1,4]'), ('route-2', 'Ruta Sur', '[2,3,6]');
INSERT INTO branches (id, name, city, address) VALUES
    ('branch-1', 'Sede Norte', 'Bogotá', 'Calle 100 # 15-20'),
    ('branch-2', 'Sede Centro', 'Bogotá', 'Carrera 7 # 12-30');
INSERT INTO clients (id, name, nit, phones) VALUES (
    'client-1', 'Ferretería El Tornillo', '900123456-7',
    '[{"phone":"+573001234567","label":"Dueño"}]');
INSERT INTO quotations (number, id, source, total, notes, route_date, items, created_at, updated_at)
VALUES (
    123, 'quotation-1', 'whatsapp', 72000, 'Entregar en bodega', '2026-10-08',
    json_array(json_object(
        'sku', '001001', 'name', 'Martillo Carpintero 16oz', 'quantity', 2,
        'unitPrice', 30000, 'priceType', 'promotion', 'subtotal', 60000)),
    '2026-10-05T21:14:03.120Z', '2026-10-05T21:14:03.120Z');
