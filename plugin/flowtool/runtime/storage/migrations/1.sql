CREATE TABLE definitions (
    digest TEXT PRIMARY KEY,
    sources BLOB NOT NULL            -- JSON: the workflow's file and its children's
);

CREATE TABLE runs (
    id TEXT PRIMARY KEY,
    workflow TEXT NOT NULL,
    definition TEXT NOT NULL,
    stop_after TEXT,
    idempotency_key TEXT,
    request TEXT NOT NULL,           -- a digest of the workflow's name and inputs
    started REAL NOT NULL,
    mandate BLOB,                    -- JSON, for a run that a model composed
    trace TEXT,                      -- the W3C traceparent of the call that started it
    options BLOB,                    -- JSON: what a goal sets, and the checker's warnings
    status TEXT NOT NULL DEFAULT 'running',
    owner TEXT,                      -- the process that is carrying it on
    due REAL,                        -- with no owner: when one should take it up
    wake_at REAL,                    -- while all that it does is sleep: until when
    ended REAL,
    ending BLOB,                     -- JSON: result or error, and warnings
    size INTEGER NOT NULL DEFAULT 0
);
CREATE UNIQUE INDEX runs_by_key ON runs (idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE INDEX runs_by_owner ON runs (owner) WHERE owner IS NOT NULL;
CREATE INDEX runs_by_due ON runs (due) WHERE due IS NOT NULL;

CREATE TABLE journal (
    run TEXT NOT NULL,
    number INTEGER NOT NULL,
    entries BLOB NOT NULL,           -- JSON: the entries of one commit, in order
    PRIMARY KEY (run, number)
);

CREATE TABLE waits (
    run TEXT NOT NULL,
    key TEXT NOT NULL,
    id TEXT NOT NULL,
    asked BLOB NOT NULL,             -- JSON
    expires REAL,
    state TEXT NOT NULL DEFAULT 'open',  -- or answered, expired, withdrawn
    answered_by TEXT,
    PRIMARY KEY (run, key)
);
CREATE INDEX waits_by_id ON waits (run, id);
CREATE INDEX open_waits ON waits (run) WHERE state = 'open';

-- Answers and cancels, until the run's owner has put them in the journal.
CREATE TABLE inbox (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    run TEXT NOT NULL,
    wait TEXT,                       -- null for a cancel
    answer BLOB,                     -- JSON of a blob
    answered_by TEXT
);
CREATE INDEX inbox_by_run ON inbox (run);
CREATE INDEX cancels ON inbox (run) WHERE wait IS NULL;

-- Signals that came before anything waited for them.
CREATE TABLE signals (
    number INTEGER PRIMARY KEY,
    run TEXT NOT NULL,
    name TEXT NOT NULL,
    answer BLOB NOT NULL,
    answered_by TEXT NOT NULL
);
CREATE INDEX signals_by_name ON signals (run, name);

CREATE TABLE drafts (
    id TEXT PRIMARY KEY,
    text TEXT NOT NULL,
    kept REAL NOT NULL
);

-- The texts that saving a workflow has written or replaced.
CREATE TABLE versions (
    name TEXT NOT NULL,
    version TEXT NOT NULL,
    text TEXT NOT NULL,
    saved REAL NOT NULL,
    PRIMARY KEY (name, version)
);

CREATE TABLE grants (
    power TEXT NOT NULL,
    definition TEXT NOT NULL,        -- the one that it is for; empty for the whole project
    granted REAL NOT NULL,
    PRIMARY KEY (definition, power)
);

-- What workflows remember between runs.
CREATE TABLE state (
    workflow TEXT NOT NULL,
    key TEXT NOT NULL,
    name TEXT NOT NULL,
    value BLOB NOT NULL,             -- JSON
    PRIMARY KEY (workflow, key, name)
);

CREATE TABLE schedules (
    id TEXT PRIMARY KEY,
    revision INTEGER NOT NULL,       -- counts changes, so that of two made from the same row only one is kept
    due REAL,                        -- the next tick; null unless it is active
    run TEXT,                        -- the last tick's run, until its outcome has been recorded
    judge TEXT,                      -- the run that is judging that one
    schedule BLOB NOT NULL           -- JSON: all of it
);
CREATE INDEX schedules_by_due ON schedules (due) WHERE due IS NOT NULL;
CREATE INDEX schedules_by_run ON schedules (run) WHERE run IS NOT NULL;

-- Runs that nobody attends, until their end has become a notice.
CREATE TABLE unattended (
    run TEXT PRIMARY KEY,
    told_through INTEGER NOT NULL DEFAULT 0,  -- the rowid of the last of its waits to become a notice
    remark TEXT NOT NULL DEFAULT ''           -- added to the notice of its end
);

-- Calls of the `notify` workflow that are still to be made.
CREATE TABLE notices (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    at REAL NOT NULL,
    run TEXT NOT NULL,
    workflow TEXT NOT NULL,
    status TEXT NOT NULL,
    message TEXT NOT NULL
);
