-- +goose Up
-- Set once a later run has done a stopped run's work, so that Home need not find that out again.
ALTER TABLE runs ADD COLUMN resolved BOOLEAN NOT NULL DEFAULT FALSE;
DROP INDEX stopped_runs;
CREATE INDEX stopped_runs ON runs (state, finished_at, id) WHERE (state = 'failed' OR state = 'paused') AND NOT resolved;
