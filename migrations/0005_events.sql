-- +goose Up
CREATE TABLE inboxes (
    id         TEXT PRIMARY KEY,
    name       TEXT    NOT NULL UNIQUE,
    target     TEXT    NOT NULL,
    address    TEXT    NOT NULL,
    lists      TEXT    NOT NULL,
    pop_from   TEXT    NOT NULL,
    batch      BIGINT  NOT NULL,
    hook       TEXT    NOT NULL,
    enabled    BOOLEAN NOT NULL,
    trouble    TEXT    NOT NULL,
    created_at BIGINT  NOT NULL
);

-- Batches and event ids that have had their effect.
CREATE TABLE inbox_seen (
    inbox_id TEXT   NOT NULL,
    mark     TEXT   NOT NULL,
    at       BIGINT NOT NULL,
    PRIMARY KEY (inbox_id, mark)
);

CREATE TABLE inbox_counts (
    inbox_id TEXT   NOT NULL REFERENCES inboxes (id) ON DELETE CASCADE,
    minute   BIGINT NOT NULL,
    list     TEXT   NOT NULL,
    items    BIGINT NOT NULL,
    PRIMARY KEY (inbox_id, minute, list)
);

CREATE TABLE dead_letters (
    id         TEXT PRIMARY KEY,
    inbox_id   TEXT   NOT NULL REFERENCES inboxes (id) ON DELETE CASCADE,
    subject    TEXT   NOT NULL,
    list       TEXT   NOT NULL,
    reason     TEXT   NOT NULL,
    created_at BIGINT NOT NULL,
    item       BYTEA  NOT NULL
);
CREATE INDEX dead_letters_by_inbox ON dead_letters (inbox_id, id);

-- What an admin chose for a hook. Its address is a setting and is never stored.
CREATE TABLE hooks (
    name   TEXT PRIMARY KEY,
    slack  BOOLEAN NOT NULL,
    notify BOOLEAN NOT NULL
);

-- Notifications that have not been delivered yet.
CREATE TABLE notifications (
    id       TEXT PRIMARY KEY,
    hook     TEXT   NOT NULL,
    body     TEXT   NOT NULL,
    attempts BIGINT NOT NULL,
    next_at  BIGINT NOT NULL,
    error    TEXT   NOT NULL
);
CREATE INDEX notifications_by_hook ON notifications (hook, next_at);
