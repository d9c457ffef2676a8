-- Ids are made in Go and sort by time. Times are milliseconds since 1970, and 0 is "never".
-- A row that works on a Redis holds the target's name and the address that the name had.

-- +goose Up
CREATE TABLE meta (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);

-- Rows to lock for the length of a transaction, and leases that outlast one.
CREATE TABLE locks (
    name       TEXT PRIMARY KEY,
    holder     TEXT   NOT NULL DEFAULT '',
    held_until BIGINT NOT NULL DEFAULT 0
);

-- Bulk data in S2-compressed chunks: reports, backups, uploads, entrants, draw records.
CREATE TABLE blobs (
    owner TEXT   NOT NULL,
    name  TEXT   NOT NULL,
    seq   BIGINT NOT NULL,
    data  BYTEA  NOT NULL,
    PRIMARY KEY (owner, name, seq)
);

CREATE TABLE runs (
    id              TEXT PRIMARY KEY,
    kind            TEXT    NOT NULL,
    state           TEXT    NOT NULL,
    request         TEXT    NOT NULL,
    title           TEXT    NOT NULL,
    detail          TEXT    NOT NULL,
    target          TEXT    NOT NULL,
    address         TEXT    NOT NULL,
    protect         TEXT    NOT NULL,
    origin          TEXT    NOT NULL,
    actor           TEXT    NOT NULL,
    idempotency_key TEXT    NOT NULL,
    request_hash    TEXT    NOT NULL,
    job_id          TEXT    NOT NULL,
    subject         TEXT    NOT NULL,
    scope           TEXT    NOT NULL,
    heavy           BOOLEAN NOT NULL,
    foreground      BOOLEAN NOT NULL,
    late            BOOLEAN NOT NULL,
    mergeable       BOOLEAN NOT NULL,
    committed       BOOLEAN NOT NULL,
    attempt         BIGINT  NOT NULL,
    failures        BIGINT  NOT NULL,
    worker          TEXT    NOT NULL,
    lease_until     BIGINT  NOT NULL,
    not_before      BIGINT  NOT NULL,
    deliver_at      BIGINT  NOT NULL,
    halt            TEXT    NOT NULL,
    needs           BIGINT,
    allowance       BIGINT,
    fraction        DOUBLE PRECISION NOT NULL,
    status          TEXT    NOT NULL,
    ends_at         BIGINT  NOT NULL,
    error           TEXT    NOT NULL,
    created_at      BIGINT  NOT NULL,
    started_at      BIGINT  NOT NULL,
    finished_at     BIGINT  NOT NULL,
    checkpoint      TEXT    NOT NULL,
    result          TEXT    NOT NULL
);
CREATE INDEX runs_by_state ON runs (state, id);
CREATE INDEX runs_by_kind ON runs (kind, id);
CREATE INDEX runs_by_kind_state ON runs (kind, state, id);
CREATE INDEX runs_by_job ON runs (job_id, id);
CREATE INDEX runs_by_job_state ON runs (job_id, state, id);
CREATE INDEX runs_by_subject ON runs (subject, id);
CREATE UNIQUE INDEX runs_by_key ON runs (idempotency_key) WHERE idempotency_key <> '';

-- Apart from runs, because parameters can be megabytes and a run's row is rewritten at every checkpoint.
CREATE TABLE run_params (
    run_id TEXT PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    params TEXT NOT NULL
);

CREATE TABLE run_log (
    run_id TEXT   NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    id     TEXT   NOT NULL,
    at     BIGINT NOT NULL,
    text   TEXT   NOT NULL,
    PRIMARY KEY (run_id, id)
);

CREATE TABLE workers (
    id         TEXT PRIMARY KEY,
    name       TEXT   NOT NULL,
    version    TEXT   NOT NULL,
    started_at BIGINT NOT NULL,
    seen_at    BIGINT NOT NULL
);

CREATE TABLE jobs (
    id             TEXT PRIMARY KEY,
    name           TEXT    NOT NULL UNIQUE,
    kind           TEXT    NOT NULL,
    detail         TEXT    NOT NULL,
    subject        TEXT    NOT NULL,
    target         TEXT    NOT NULL,
    address        TEXT    NOT NULL,
    protect        TEXT    NOT NULL,
    cron           TEXT    NOT NULL,
    zone           TEXT    NOT NULL,
    enabled        BOOLEAN NOT NULL,
    events         BOOLEAN NOT NULL,
    skip_missed    BOOLEAN NOT NULL,
    notify_success BOOLEAN NOT NULL,
    next_at        BIGINT  NOT NULL,
    created_at     BIGINT  NOT NULL,
    params         TEXT    NOT NULL
);
CREATE INDEX jobs_by_next ON jobs (next_at);
CREATE INDEX jobs_by_subject ON jobs (subject);

-- The key is what makes a tick fire once. A tick has a run, or the reason why it was skipped.
CREATE TABLE ticks (
    job_id  TEXT   NOT NULL REFERENCES jobs (id) ON DELETE CASCADE,
    due_at  BIGINT NOT NULL,
    skipped TEXT   NOT NULL,
    PRIMARY KEY (job_id, due_at)
);
CREATE INDEX ticks_skipped ON ticks (job_id, due_at) WHERE skipped <> '';
