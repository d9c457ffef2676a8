-- +goose Up
CREATE TABLE uploads (
    id         TEXT PRIMARY KEY,
    subject    TEXT   NOT NULL,
    filename   TEXT   NOT NULL,
    size       BIGINT NOT NULL,
    created_at BIGINT NOT NULL
);

CREATE TABLE lotteries (
    id                 TEXT PRIMARY KEY,
    name               TEXT    NOT NULL UNIQUE,
    state              TEXT    NOT NULL,
    prizes             TEXT    NOT NULL,
    reserves           BIGINT  NOT NULL,
    exclude_winners_of TEXT    NOT NULL,
    set_key            BYTEA   NOT NULL,
    target             TEXT    NOT NULL,
    address            TEXT    NOT NULL,
    draw_at            BIGINT  NOT NULL,
    zone               TEXT    NOT NULL,
    fired              BOOLEAN NOT NULL,
    revision           BIGINT  NOT NULL,
    one_off            BOOLEAN NOT NULL,
    seed               TEXT    NOT NULL,
    joined             BIGINT  NOT NULL,
    entrants           BIGINT  NOT NULL,
    tickets            BIGINT  NOT NULL,
    list_hash          TEXT    NOT NULL,
    record_hash        TEXT    NOT NULL,
    late               BOOLEAN NOT NULL,
    public_token       TEXT    NOT NULL UNIQUE,
    public             BOOLEAN NOT NULL,
    published_at       BIGINT  NOT NULL,
    created_at         BIGINT  NOT NULL,
    drawn_at           BIGINT  NOT NULL,
    erased_at          BIGINT  NOT NULL
);
CREATE INDEX lotteries_due ON lotteries (draw_at) WHERE state <> 'drawn' AND NOT fired AND draw_at > 0;
CREATE INDEX lotteries_undrawn ON lotteries (id) WHERE state <> 'drawn';

-- A file, a paste or the copy of a linked set. Its entrants are blobs, which count only once this row exists.
CREATE TABLE lists (
    id         TEXT PRIMARY KEY,
    lottery_id TEXT    NOT NULL REFERENCES lotteries (id) ON DELETE CASCADE,
    name       TEXT    NOT NULL,
    from_set   BOOLEAN NOT NULL,
    entrants   BIGINT  NOT NULL,
    tickets    BIGINT  NOT NULL,
    added      BIGINT  NOT NULL,
    repeated   BIGINT  NOT NULL,
    rejected   BIGINT  NOT NULL,
    created_at BIGINT  NOT NULL
);
CREATE INDEX lists_by_lottery ON lists (lottery_id, id);

CREATE TABLE joins (
    lottery_id TEXT   NOT NULL,
    entrant    BYTEA  NOT NULL,
    name       TEXT   NOT NULL,
    PRIMARY KEY (lottery_id, entrant)
);

-- Everyone drawn, in order. A reserve has no tier until it takes over a forfeited place.
CREATE TABLE places (
    lottery_id   TEXT   NOT NULL REFERENCES lotteries (id) ON DELETE CASCADE,
    position     BIGINT NOT NULL,
    ticket       BIGINT NOT NULL,
    entrant      BYTEA  NOT NULL,
    name         TEXT   NOT NULL,
    tier         BIGINT NOT NULL,
    replaces     BIGINT NOT NULL,
    forfeited_at BIGINT NOT NULL,
    forfeited_by TEXT   NOT NULL,
    reason       TEXT   NOT NULL,
    PRIMARY KEY (lottery_id, position)
);
