-- +goose Up
ALTER TABLE jobs ADD COLUMN revision BIGINT NOT NULL DEFAULT 0;
CREATE INDEX jobs_by_kind ON jobs (kind);

-- Events may join any run that has not started.
ALTER TABLE runs DROP COLUMN mergeable;
CREATE INDEX runs_by_delivery ON runs (state, deliver_at) WHERE state = 'queued';

-- A job that rebuilds an index works where the index is.
UPDATE jobs SET
    target = (SELECT target FROM tag_indexes WHERE id = jobs.subject),
    address = (SELECT address FROM tag_indexes WHERE id = jobs.subject)
WHERE subject IN (SELECT id FROM tag_indexes);

-- Schema 5 let a run outlive its job's deletion, disabling or move to another target.
UPDATE runs SET state = 'paused', request = '', halt = 'job',
    error = 'Its job was deleted, disabled or moved to another Redis after this run was started. Resume it only if it should still run.'
WHERE state IN ('queued', 'running') AND job_id <> '' AND NOT committed
    AND NOT EXISTS (SELECT 1 FROM jobs WHERE id = runs.job_id AND enabled AND address = runs.address);
