-- +goose Up
-- A run's parent is the workflow that it is a step of. Lengths of time are in milliseconds, and 0 is "none".
ALTER TABLE runs ADD COLUMN parent_id TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN timeout BIGINT NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN deadline BIGINT NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN retries BIGINT;
ALTER TABLE runs ADD COLUMN writes BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE runs ADD COLUMN let_through_at BIGINT NOT NULL DEFAULT 0;
UPDATE runs SET writes = TRUE
WHERE state IN ('queued', 'running', 'paused', 'failed') AND NOT dry_run AND kind IN ('purge', 'undo', 'reindex', 'refresh');
CREATE INDEX runs_by_parent ON runs (parent_id) WHERE parent_id <> '';
CREATE INDEX frozen_runs ON runs (id) WHERE state = 'paused' AND halt = 'freeze';

ALTER TABLE jobs ADD COLUMN timeout BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN retries BIGINT;
ALTER TABLE jobs ADD COLUMN expect_every BIGINT NOT NULL DEFAULT 0;
ALTER TABLE jobs ADD COLUMN hooks TEXT NOT NULL DEFAULT 'null';

-- Apart from jobs, so that a run can end without locking its job.
CREATE TABLE job_health (
    job_id       TEXT PRIMARY KEY REFERENCES jobs (id) ON DELETE CASCADE,
    succeeded_at BIGINT  NOT NULL DEFAULT 0,
    expect_every BIGINT  NOT NULL DEFAULT 0,
    expected_by  BIGINT  NOT NULL DEFAULT 0,
    overdue      BOOLEAN NOT NULL DEFAULT FALSE,
    missed_at    BIGINT  NOT NULL DEFAULT 0,
    skipped_at   BIGINT  NOT NULL DEFAULT 0,
    trouble      TEXT    NOT NULL DEFAULT '',
    trouble_at   BIGINT  NOT NULL DEFAULT 0
);
INSERT INTO job_health (job_id, succeeded_at)
SELECT id, coalesce((SELECT finished_at FROM runs WHERE job_id = jobs.id AND state = 'succeeded' ORDER BY id DESC LIMIT 1), 0) FROM jobs;
CREATE INDEX jobs_by_expectation ON job_health (overdue, expected_by);
CREATE INDEX jobs_by_trouble ON job_health (trouble_at);

CREATE TABLE freezes (
    id         TEXT PRIMARY KEY,
    target     TEXT   NOT NULL,
    address    TEXT   NOT NULL,
    starts_at  BIGINT NOT NULL,
    ends_at    BIGINT NOT NULL,
    reason     TEXT   NOT NULL,
    actor      TEXT   NOT NULL,
    created_at BIGINT NOT NULL
);
CREATE INDEX freezes_by_end ON freezes (ends_at);

-- The jobs, indexes and inboxes that were made from a file.
CREATE TABLE applied (id TEXT PRIMARY KEY);

-- An empty format is the one that suits the hook's address.
ALTER TABLE hooks ADD COLUMN format TEXT NOT NULL DEFAULT '';
UPDATE hooks SET format = 'slack' WHERE slack;
ALTER TABLE hooks DROP COLUMN slack;
