-- +goose Up
-- The region whose phone numbers a lottery's entrants may have. Empty follows its time zone.
ALTER TABLE lotteries ADD COLUMN region TEXT NOT NULL DEFAULT '';
-- Set for the lotteries that were drawn when each spelling of a number was an entrant. Their lists are read as they were then.
ALTER TABLE lotteries ADD COLUMN by_spelling BOOLEAN NOT NULL DEFAULT FALSE;
-- How many its draw excluded; -1 where only the record says.
ALTER TABLE lotteries ADD COLUMN excluded BIGINT NOT NULL DEFAULT 0;
UPDATE lotteries SET by_spelling = TRUE, excluded = -1 WHERE state = 'drawn';

ALTER TABLE joins ADD COLUMN weight BIGINT NOT NULL DEFAULT 1;
-- The tickets that those who joined hold beyond one each.
ALTER TABLE lotteries ADD COLUMN extra_tickets BIGINT NOT NULL DEFAULT 0;

-- Counts the times that a list's receipt was written again, and names its blob.
ALTER TABLE lists ADD COLUMN edition BIGINT NOT NULL DEFAULT 0;

-- The entrants whom someone has taken out of a lottery.
CREATE TABLE removals (
    lottery_id TEXT   NOT NULL,
    entrant    BYTEA  NOT NULL,
    reason     TEXT   NOT NULL,
    removed_by TEXT   NOT NULL,
    removed_at BIGINT NOT NULL,
    PRIMARY KEY (lottery_id, entrant)
);

-- An import that named no column of tickets gave one each, which now has to be said.
UPDATE run_params SET params = '{"weight_column":"none",' || substr(params, 2)
WHERE params LIKE '{"%' AND params NOT LIKE '%"weight_column"%' AND run_id IN (SELECT id FROM runs WHERE kind = 'import' AND state <> 'succeeded');
