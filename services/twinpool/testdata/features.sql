create extension citext;
create schema "Crm";
create type mood as enum ('calm', 'cross', 'a "mixed", one');
create type place as (street text, number int);
create domain cents as bigint not null default 0 check (value >= 0);

create table accounts (
  id int primary key, gone text, name text, mail citext unique, mood mood, balance cents, price numeric(10,2), ratio float8,
  tags text[], doc json, facts jsonb, photo bytea, home place, seen timestamptz, wait interval, stay daterange, code char(4), cash money
);
insert into accounts (id, name, mail, balance, price) values (1, 'Ann', 'ann@x', 10, 1.50), (2, '', 'bo@x', 20, null), (3, null, null, 30, 0);
-- Older rows store neither of these changes.
alter table accounts drop column gone, add column tier int not null default 7;

create table "Crm"."Notes, ""old""" (
  "Id" serial primary key, account int references accounts on delete cascade on update cascade, "select" text, t text, image text, r text
);
insert into "Crm"."Notes, ""old""" (account, "select") values (1, 'one'), (2, 'two');

create table pairs (a int, b text, n int unique deferrable, account int references accounts on delete set null on update set null, primary key (b, a));
insert into pairs values (1, 'x', 1, 1), (2, 'x', 2, 2), (1, 'y', 3, 3);

create table heap (n int, note text);
insert into heap values (1, 'same'), (1, 'same'), (1, 'same'), (2, null), (null, null);
create table single (note text);
insert into single values (null), (''), ('');
create table bare ();
insert into bare default values;
create unlogged table scratch (id serial primary key, parent int references scratch on delete cascade);
insert into scratch (parent) values (null), (1);

create table events (id int, region int, note text, primary key (id, region)) partition by range (region);
create table events_low partition of events for values from (0) to (2);
create table events_mid (note text, region int not null, id int not null);
alter table events attach partition events_mid for values from (2) to (4);
create table events_rest partition of events default partition by hash (id);
create table events_even partition of events_rest for values with (modulus 2, remainder 0);
create table events_odd partition of events_rest for values with (modulus 2, remainder 1);
insert into events values (1, 0, 'a'), (2, 2, 'b'), (3, 5, 'c');

create table animals (id int primary key, name text);
create table dogs (tricks int) inherits (animals);
insert into animals values (1, 'cat');
insert into dogs values (1, 'rex', 2), (2, 'fido', 0);

create table invoices (
  id int generated always as identity (cache 5) primary key, net int,
  gross int generated always as (net * 2) stored, tax int generated always as (net + 1) :virtual, memo text
);
insert into invoices (net) values (1), (2);
create sequence tickets start 100;

create table hens (id int primary key, egg int not null);
create table eggs (id int primary key, hen int not null references hens on delete cascade deferrable initially deferred);
insert into hens values (1, 1);
insert into eggs values (1, 1);
alter table hens add foreign key (egg) references eggs deferrable initially deferred;

create table ledger (id int primary key, amount int, edits int not null default 0);
create table audit (id bigserial, what text);
create function count_edits() returns trigger language plpgsql as $$ begin new.edits := old.edits + 1; return new; end $$;
create function write_audit() returns trigger language plpgsql as $$ begin insert into audit (what) values (tg_name || tg_op); return null; end $$;
create function refuse() returns trigger language plpgsql as $$ begin raise 'the audit is append-only'; end $$;
create trigger edits before update on ledger for each row execute function count_edits();
create trigger always after insert or update or delete on ledger for each row execute function write_audit();
create constraint trigger late after update on ledger deferrable initially deferred for each row execute function write_audit();
create trigger keep before update or delete on audit execute function refuse();
alter table ledger enable always trigger always;
insert into ledger values (1, 5), (2, 6);

create table inbox (n int);
create rule copy as on insert to inbox do also insert into heap values (new.n, 'ruled');
create view rich as select id, name, balance from accounts where balance > 15;

create role clerk;
create table secrets (tenant int, note text);
insert into secrets values (1, 'mine'), (2, 'theirs');
alter table secrets enable row level security, force row level security;
create policy own on secrets using (tenant = current_setting('app.tenant')::int);
grant all on secrets to clerk;
