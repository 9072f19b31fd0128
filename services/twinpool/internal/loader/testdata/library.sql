-- The source of the dumps beside it. To make them again, run it as the superuser "postgres" in an
-- empty database, then: pg_dump > pg15.sql, and pg_dump --create --clean --if-exists > pg18.sql.
create role librarian;
create role reader;
create extension citext;
create extension dblink;
create extension postgres_fdw;
create schema "Front Desk";
grant usage on schema "Front Desk" to librarian, reader;
create type shelf as enum ('open', 'stacks');
create domain fee as numeric(8, 2) check (value >= 0);
create table books (id serial primary key, title citext not null, kept shelf, tags text[], cover bytea, sequel int references books);
create table "Front Desk".loans (
  id int generated always as identity, book int references books, member text, due date, fine fee,
  doubled numeric generated always as (fine * 2) stored
) partition by range (due);
create table "Front Desk".loans_old partition of "Front Desk".loans default;
create function stamp() returns trigger language plpgsql as $$ begin new.member := lower(new.member); return new; end $$;
create trigger stamp before insert on "Front Desk".loans for each row execute function stamp();
create function loan_count() returns bigint language sql security definer
begin atomic select case when true then count(*) end from "Front Desk".loans; end;
create materialized view titles as select title from books;
create server branch foreign data wrapper postgres_fdw options (host '/nowhere');
create user mapping for librarian server branch options (password 'made-up');
create foreign table branch_books (id int) server branch;
create publication everything for table books;
alter table books owner to librarian;
alter table "Front Desk".loans owner to librarian;
alter function loan_count owner to librarian;
alter table "Front Desk".loans enable row level security;
create policy own on "Front Desk".loans to reader using (member = current_setting('app.member'));
grant select on books, "Front Desk".loans to reader;
alter default privileges for role librarian grant select on tables to reader;
insert into books (title, kept, tags, cover, sequel) values (E'Tabs\tand; é\\.', 'open', '{a,"b c"}', '\x00ff', 2), ('-- +goose Down', null, null, null, null);
insert into "Front Desk".loans (book, member, due, fine) values (1, 'Ann', '2024-01-05', 1.50), (2, 'Bo', '2024-02-05', 0);
refresh materialized view titles;
