-- +goose Up
-- In milliseconds; 0 keeps the lists in strict order.
ALTER TABLE inboxes ADD COLUMN longest_wait BIGINT NOT NULL DEFAULT 0;
CREATE INDEX inbox_seen_by_age ON inbox_seen (at);
CREATE INDEX dead_letters_by_subject ON dead_letters (subject, id);

-- An index has many more refreshes than rebuilds.
CREATE INDEX runs_by_subject_kind ON runs (subject, kind, id) WHERE subject <> '';

-- What a lottery's draw is waiting for, and the draw that a person has told not to wait.
ALTER TABLE lotteries ADD COLUMN waiting_for TEXT NOT NULL DEFAULT '';
ALTER TABLE lotteries ADD COLUMN waived_run TEXT NOT NULL DEFAULT '';

-- Lotteries whose entrants are being erased. A row goes once no trace of them is left.
CREATE TABLE erasures (lottery_id TEXT PRIMARY KEY);
-- Schema 5 could report an erasure with the entrants still in SQLite's log.
INSERT INTO erasures SELECT id FROM lotteries WHERE erased_at > 0;

-- The hooks that are known to have been posted to keep the secret that all hooks shared.
INSERT INTO meta
SELECT 'hook secret ' || known.name, meta.value
FROM meta, (SELECT name FROM hooks UNION SELECT hook FROM inboxes WHERE hook <> '' UNION SELECT hook FROM notifications) AS known
WHERE meta.name = 'hook secret';
