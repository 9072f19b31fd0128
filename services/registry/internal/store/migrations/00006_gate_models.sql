-- +goose Up

-- The models that decided, copied here with the verdict.
alter table gates add models text[];
