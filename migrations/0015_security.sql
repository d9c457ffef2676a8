-- +goose Up
-- Makers are the names, one on a line, of whoever made an account or a token or set its password, and of their own makers.
ALTER TABLE users ADD COLUMN makers TEXT NOT NULL DEFAULT '';
ALTER TABLE users ADD COLUMN issuer TEXT NOT NULL DEFAULT '';
ALTER TABLE users ADD COLUMN subject TEXT NOT NULL DEFAULT '';
CREATE UNIQUE INDEX users_by_subject ON users (issuer, subject) WHERE issuer <> '';
ALTER TABLE credentials ADD COLUMN makers TEXT NOT NULL DEFAULT '';
ALTER TABLE credentials ADD COLUMN scopes TEXT NOT NULL DEFAULT 'null';
ALTER TABLE credentials ADD COLUMN used_at BIGINT NOT NULL DEFAULT 0;

-- Schema 5 recorded makers only in the audit log.
UPDATE users SET makers = coalesce((
    SELECT CASE WHEN origin = 'web' THEN actor ELSE '' END FROM audit
    WHERE substr(text, 1, length(users.name) + 16) = 'Added user "' || users.name || '" as' ORDER BY id DESC LIMIT 1), '');
UPDATE credentials SET makers = coalesce((
    SELECT CASE WHEN origin = 'web' THEN actor ELSE '' END FROM audit
    WHERE substr(text, 1, length(credentials.name) + 17) = 'Added token "' || credentials.name || '" as' ORDER BY id DESC LIMIT 1), '')
WHERE kind = 'token';
UPDATE credentials SET makers = coalesce((SELECT makers FROM users WHERE name = credentials.name), '') WHERE kind = 'session';

-- Who asked for some work, as makers are written, and the address on which a second admin has approved it.
ALTER TABLE runs ADD COLUMN asked_by TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN approved_on TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN work_id TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN token_id TEXT NOT NULL DEFAULT '';
UPDATE runs SET asked_by = actor WHERE state IN ('queued', 'running', 'paused', 'failed');
ALTER TABLE jobs ADD COLUMN asked_by TEXT NOT NULL DEFAULT '';
ALTER TABLE jobs ADD COLUMN approved_on TEXT NOT NULL DEFAULT '';
ALTER TABLE jobs ADD COLUMN work_id TEXT NOT NULL DEFAULT '';
UPDATE jobs SET work_id = id;

ALTER TABLE audit ADD COLUMN place TEXT NOT NULL DEFAULT '';
ALTER TABLE audit ADD COLUMN target TEXT NOT NULL DEFAULT '';
ALTER TABLE audit ADD COLUMN changes TEXT NOT NULL DEFAULT 'null';
CREATE INDEX audit_by_actor ON audit (actor, id);
CREATE INDEX audit_by_target ON audit (target, id);
