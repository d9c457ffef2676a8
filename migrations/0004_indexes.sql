-- +goose Up
CREATE TABLE tag_indexes (
    id         TEXT PRIMARY KEY,
    name       TEXT   NOT NULL UNIQUE,
    target     TEXT   NOT NULL,
    address    TEXT   NOT NULL,
    prefix     TEXT   NOT NULL,
    source     TEXT   NOT NULL,
    created_at BIGINT NOT NULL
);
