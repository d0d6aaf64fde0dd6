-- The delivery pipeline. Times are Unix milliseconds on the sender's clock.
-- Other programs write to this file too, so nothing here needs a function of ours.

CREATE TABLE settings (
    profile TEXT NOT NULL,
    clock_offset_ms INTEGER NOT NULL DEFAULT 0,
    max_pending INTEGER NOT NULL DEFAULT 0,
    -- When the cron route was last called.
    swept_at INTEGER NOT NULL DEFAULT 0,
    -- Tells the dispatcher that its copy of the endpoints is stale.
    endpoints_revision INTEGER NOT NULL DEFAULT 0
);

CREATE VIEW clock (now) AS
SELECT CAST(round((julianday('now') - 2440587.5) * 86400000) AS INTEGER) + clock_offset_ms
FROM settings;

CREATE TABLE projects (
    key TEXT NOT NULL UNIQUE,
    ulid TEXT NOT NULL,
    name TEXT NOT NULL
);

CREATE TABLE endpoints (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    -- Null once deleted. The row stays until housekeeping has removed its history.
    id TEXT UNIQUE,
    project TEXT,
    name TEXT NOT NULL DEFAULT '',
    url TEXT NOT NULL DEFAULT '',
    events TEXT NOT NULL DEFAULT '[]',
    sources TEXT,
    active INTEGER NOT NULL DEFAULT 1,
    method TEXT NOT NULL DEFAULT 'POST',
    headers TEXT NOT NULL DEFAULT '{}',
    template TEXT,
    secret TEXT NOT NULL,
    previous_secret TEXT,
    grace_ends_at INTEGER,
    created_at INTEGER NOT NULL,
    last_success_at INTEGER,
    last_failure_at INTEGER,
    -- These two decide automatic disabling, and ignore test deliveries.
    healthy_at INTEGER NOT NULL,
    failed_in_a_row INTEGER NOT NULL DEFAULT 0,
    auto_disabled_at INTEGER
);

CREATE TRIGGER endpoint_revised
AFTER UPDATE OF url, active, method, headers, template, secret, previous_secret ON endpoints
BEGIN
    UPDATE settings SET endpoints_revision = endpoints_revision + 1;
END;

CREATE TABLE events (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL,
    type TEXT NOT NULL,
    project TEXT,
    source TEXT,
    test INTEGER NOT NULL DEFAULT 0,
    created_at INTEGER NOT NULL,
    -- The sandbox row whose state at each attempt replaces data.<entity> in the body.
    entity TEXT,
    entity_id TEXT,
    body TEXT NOT NULL
);
CREATE INDEX events_by_age ON events (created_at);
CREATE INDEX events_by_entity ON events (entity_id) WHERE entity_id IS NOT NULL;

CREATE TABLE deliveries (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    -- With seq, makes up the public id, which so needs no index.
    nonce INTEGER NOT NULL DEFAULT (random()),
    event INTEGER NOT NULL,
    endpoint INTEGER NOT NULL,
    status TEXT NOT NULL DEFAULT 'pending',
    -- Raised by each manual retry, so that the outcome of an older attempt is discarded.
    round INTEGER NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0,
    -- Null on a pending delivery while the test or retry route is attempting it.
    next_attempt_at INTEGER,
    last_attempt_at INTEGER,
    finished_at INTEGER,
    last_status_code INTEGER,
    last_error TEXT
);
CREATE INDEX deliveries_due ON deliveries (endpoint, next_attempt_at) WHERE status = 'pending';
CREATE INDEX deliveries_history ON deliveries (endpoint, status);
CREATE INDEX deliveries_by_event ON deliveries (event);

CREATE TABLE attempts (
    seq INTEGER PRIMARY KEY,
    delivery INTEGER NOT NULL REFERENCES deliveries ON DELETE CASCADE,
    number INTEGER NOT NULL,
    duplicate INTEGER NOT NULL,
    started_at INTEGER NOT NULL,
    duration_ms INTEGER NOT NULL,
    error TEXT,
    method TEXT NOT NULL,
    url TEXT NOT NULL,
    request_headers TEXT NOT NULL,
    -- Null when it was the event's body, unchanged.
    request_body BLOB,
    status_code INTEGER,
    response_headers TEXT,
    response_body BLOB
);
CREATE INDEX attempts_by_delivery ON attempts (delivery);

-- Deliveries by the minute in which they finished (0 while pending), so that statistics and the
-- backlog limit never count rows.
CREATE TABLE tallies (
    status TEXT NOT NULL,
    endpoint INTEGER NOT NULL,
    minute INTEGER NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (status, endpoint, minute)
) WITHOUT ROWID;

CREATE TRIGGER tally_new AFTER INSERT ON deliveries
BEGIN
    INSERT INTO tallies VALUES ('pending', NEW.endpoint, 0, 1)
    ON CONFLICT (status, endpoint, minute) DO UPDATE SET count = count + 1;
END;

CREATE TRIGGER tally_change AFTER UPDATE OF status ON deliveries
WHEN NEW.status <> OLD.status OR NEW.finished_at IS NOT OLD.finished_at
BEGIN
    UPDATE tallies SET count = count - 1
    WHERE status = OLD.status AND endpoint = OLD.endpoint
        AND minute = coalesce(OLD.finished_at / 60000, 0);
    INSERT INTO tallies VALUES (NEW.status, NEW.endpoint, coalesce(NEW.finished_at / 60000, 0), 1)
    ON CONFLICT (status, endpoint, minute) DO UPDATE SET count = count + 1;
END;

-- An event and its deliveries are one write, whoever records it. Type and source names are
-- plain words from fixed lists, so finding one in quotes is exact.
CREATE TRIGGER fan_out AFTER INSERT ON events WHEN NOT NEW.test
BEGIN
    SELECT RAISE(ABORT, 'the backlog is full: let it drain, or raise --max-pending')
    FROM settings
    WHERE max_pending <= (SELECT total(count) FROM tallies WHERE status = 'pending');

    INSERT INTO deliveries (event, endpoint, next_attempt_at)
    SELECT NEW.seq, seq, NEW.created_at FROM endpoints
    WHERE active AND project IS NEW.project AND instr(events, '"' || NEW.type || '"')
        AND (sources IS NULL OR NEW.source IS NULL OR instr(sources, '"' || NEW.source || '"'));
END;

CREATE TABLE audit (
    seq INTEGER PRIMARY KEY,
    action TEXT NOT NULL,
    endpoint_id TEXT NOT NULL,
    project TEXT,
    created_at INTEGER NOT NULL
);

CREATE TABLE outbox (
    seq INTEGER PRIMARY KEY,
    recipients TEXT NOT NULL,
    subject TEXT NOT NULL,
    text TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    sent_at INTEGER,
    last_error TEXT
);
