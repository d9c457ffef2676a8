-- +goose Up
-- The key to a lottery's salts and private links. It is never shown, and goes when the lottery is erased.
ALTER TABLE lotteries ADD COLUMN secret TEXT NOT NULL DEFAULT '';

-- Its proof: whether it asks for a beacon, which of its frozen lists counts, and what it has committed to.
ALTER TABLE lotteries ADD COLUMN beacon BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE lotteries ADD COLUMN edition TEXT NOT NULL DEFAULT '';
ALTER TABLE lotteries ADD COLUMN commitment TEXT NOT NULL DEFAULT '';
ALTER TABLE lotteries ADD COLUMN round TEXT NOT NULL DEFAULT '';

-- Its public page.
ALTER TABLE lotteries ADD COLUMN sign_up BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE lotteries ADD COLUMN sign_up_with TEXT NOT NULL DEFAULT '';
ALTER TABLE lotteries ADD COLUMN description TEXT NOT NULL DEFAULT '';
ALTER TABLE lotteries ADD COLUMN colour TEXT NOT NULL DEFAULT '';
ALTER TABLE lotteries ADD COLUMN terms_id TEXT NOT NULL DEFAULT '';
ALTER TABLE lotteries ADD COLUMN picture_id TEXT NOT NULL DEFAULT '';

-- What follows its draw.
ALTER TABLE lotteries ADD COLUMN claim_within BIGINT NOT NULL DEFAULT 0;
ALTER TABLE lotteries ADD COLUMN mail_winners BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE lotteries ADD COLUMN mail_text TEXT NOT NULL DEFAULT '';
ALTER TABLE lotteries ADD COLUMN mail_language TEXT NOT NULL DEFAULT '';
ALTER TABLE lotteries ADD COLUMN erase_after BIGINT NOT NULL DEFAULT 0;
ALTER TABLE lotteries ADD COLUMN erase_at BIGINT NOT NULL DEFAULT 0;
CREATE INDEX lotteries_to_erase ON lotteries (erase_at) WHERE erase_at > 0;

-- Its rounds.
ALTER TABLE lotteries ADD COLUMN repeat TEXT NOT NULL DEFAULT '';
ALTER TABLE lotteries ADD COLUMN repeat_from BIGINT NOT NULL DEFAULT 0;
ALTER TABLE lotteries ADD COLUMN carry_over BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE lotteries ADD COLUMN exclude_recent BIGINT NOT NULL DEFAULT 0;
ALTER TABLE lotteries ADD COLUMN previous TEXT NOT NULL DEFAULT '';
ALTER TABLE lotteries ADD COLUMN repeat_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE lotteries ADD COLUMN repeat_fault TEXT NOT NULL DEFAULT '';
CREATE INDEX lotteries_to_repeat ON lotteries (repeat_at) WHERE repeat_at > 0;
CREATE INDEX lotteries_by_previous ON lotteries (previous);

-- Every wording that a lottery's terms have had, so that a consent can name its own.
CREATE TABLE terms (
    lottery_id TEXT   NOT NULL REFERENCES lotteries (id) ON DELETE CASCADE,
    id         TEXT   NOT NULL,
    text       TEXT   NOT NULL,
    created_at BIGINT NOT NULL,
    PRIMARY KEY (lottery_id, id)
);

CREATE TABLE pictures (
    lottery_id TEXT PRIMARY KEY REFERENCES lotteries (id) ON DELETE CASCADE,
    type       TEXT  NOT NULL,
    data       BYTEA NOT NULL
);

-- The consent of each person who entered on the public page. Their entry itself is in joins.
CREATE TABLE sign_ups (
    lottery_id   TEXT   NOT NULL,
    person       BYTEA  NOT NULL,
    entrant      BYTEA  NOT NULL,
    name         TEXT   NOT NULL,
    form         TEXT   NOT NULL,
    network      TEXT   NOT NULL,
    language     TEXT   NOT NULL,
    terms_id     TEXT   NOT NULL,
    consented_at BIGINT NOT NULL,
    confirmed_at BIGINT NOT NULL,
    PRIMARY KEY (lottery_id, person)
);

-- Set where a whole mailbox was removed, so that its other spellings are removed as they sign up.
ALTER TABLE removals ADD COLUMN mailbox TEXT NOT NULL DEFAULT '';

-- A draw's list in small groups, each with its path to the Merkle root, so that a receipt reads one row.
CREATE TABLE list_groups (
    lottery_id TEXT   NOT NULL,
    edition    TEXT   NOT NULL,
    start      BYTEA  NOT NULL,
    seq        BIGINT NOT NULL,
    data       BYTEA  NOT NULL,
    PRIMARY KEY (lottery_id, edition, start, seq)
);

-- How each winner was told, and what they answered.
ALTER TABLE places ADD COLUMN mail TEXT NOT NULL DEFAULT '';
ALTER TABLE places ADD COLUMN mail_error TEXT NOT NULL DEFAULT '';
ALTER TABLE places ADD COLUMN allowed BIGINT NOT NULL DEFAULT 0;
ALTER TABLE places ADD COLUMN told_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE places ADD COLUMN remind_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE places ADD COLUMN due_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE places ADD COLUMN claimed_at BIGINT NOT NULL DEFAULT 0;
ALTER TABLE places ADD COLUMN deliver_to TEXT NOT NULL DEFAULT '';
ALTER TABLE places ADD COLUMN deliver_phone TEXT NOT NULL DEFAULT '';
ALTER TABLE places ADD COLUMN deliver_address TEXT NOT NULL DEFAULT '';
ALTER TABLE places ADD COLUMN lapse TEXT NOT NULL DEFAULT '';
CREATE INDEX places_refused ON places (lottery_id) WHERE mail = 'failed';
CREATE INDEX places_due ON places (due_at) WHERE due_at > 0;
CREATE INDEX places_to_remind ON places (remind_at) WHERE remind_at > 0;

-- The outbox of mail to entrants. A row outlives its sending, without its text, to count towards its mailbox's limit.
CREATE TABLE mails (
    id         TEXT PRIMARY KEY,
    owner      TEXT   NOT NULL,
    purpose    TEXT   NOT NULL,
    ref        BIGINT NOT NULL,
    recipient  TEXT   NOT NULL,
    mailbox    TEXT   NOT NULL,
    subject    TEXT   NOT NULL,
    body       TEXT   NOT NULL,
    state      TEXT   NOT NULL,
    error      TEXT   NOT NULL,
    priority   BIGINT NOT NULL,
    attempts   BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    next_at    BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX mails_waiting ON mails (priority, next_at) WHERE state = 'waiting';
CREATE INDEX mails_by_mailbox ON mails (owner, mailbox);
