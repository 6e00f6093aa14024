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
