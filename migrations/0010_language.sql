-- +goose Up
-- The language of a lottery's public page, reveal and certificate. Empty follows the visitor's.
ALTER TABLE lotteries ADD COLUMN language TEXT NOT NULL DEFAULT '';
