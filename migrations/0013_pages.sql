-- +goose Up
-- The forms that have been sent lately. The answer is empty while the first copy is being dealt with.
CREATE TABLE sent_forms (
    id     TEXT PRIMARY KEY,
    at     BIGINT NOT NULL,
    answer BYTEA  NOT NULL
);

ALTER TABLE runs ADD COLUMN dry_run BOOLEAN NOT NULL DEFAULT FALSE;
UPDATE runs SET dry_run = TRUE WHERE id IN (SELECT run_id FROM run_params WHERE params LIKE '%"dry_run":true%');
CREATE INDEX dry_runs ON runs (id) WHERE dry_run;
CREATE INDEX runs_by_target ON runs (target, id);
CREATE INDEX runs_by_actor ON runs (actor, id);

-- What a run is to achieve. One that succeeds resolves the earlier stops with the same goal.
ALTER TABLE runs ADD COLUMN goal TEXT NOT NULL DEFAULT '';
CREATE INDEX runs_by_goal ON runs (goal, id) WHERE state = 'succeeded' AND goal <> '';
CREATE INDEX stopped_runs ON runs (state, finished_at, id) WHERE state = 'failed' OR state = 'paused';

-- In schema 5 an inbox that posted to a hook turned its notifications off, unless an admin had chosen.
INSERT INTO hooks (name, slack, notify)
SELECT DISTINCT hook, FALSE, FALSE FROM inboxes WHERE hook <> '' AND hook NOT IN (SELECT name FROM hooks);

-- The region that a list's phone numbers were compared in for its receipt. Schema 5 compared them as written.
ALTER TABLE lists ADD COLUMN region TEXT NOT NULL DEFAULT 'none';
