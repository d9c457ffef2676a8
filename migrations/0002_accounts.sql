-- +goose Up
CREATE TABLE users (
    id            TEXT PRIMARY KEY,
    name          TEXT   NOT NULL UNIQUE,
    role          TEXT   NOT NULL,
    password_hash TEXT   NOT NULL,
    created_at    BIGINT NOT NULL
);

-- Sessions, API tokens and one-time links, each known only by the SHA-256 of its secret.
CREATE TABLE credentials (
    id         TEXT PRIMARY KEY,
    hash       TEXT   NOT NULL UNIQUE,
    kind       TEXT   NOT NULL,
    name       TEXT   NOT NULL,
    role       TEXT   NOT NULL,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX credentials_by_name ON credentials (kind, name);

CREATE TABLE sign_in_attempts (
    who      TEXT PRIMARY KEY,
    attempts BIGINT NOT NULL,
    since    BIGINT NOT NULL
);

CREATE TABLE audit (
    id      TEXT PRIMARY KEY,
    at      BIGINT NOT NULL,
    actor   TEXT   NOT NULL,
    origin  TEXT   NOT NULL,
    subject TEXT   NOT NULL,
    text    TEXT   NOT NULL
);
CREATE INDEX audit_by_subject ON audit (subject, id);
