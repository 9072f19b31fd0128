package schemas

import (
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const store = `
-- shipyard.yaml --
name: store
database: {schema: a.sql}
-- a.sql --
create type tier as enum ('tin', 'gold');
create domain code as varchar(3) check (value = upper(value));
create table currencies (code code primary key);
insert into currencies values ('EUR');
create table members (id serial primary key, email text not null unique check (email like '%@%'), tier tier not null,
  name varchar(2) not null unique, slug text not null, token uuid not null unique, tags text[] not null, seen inet not null);
create function slug() returns trigger language plpgsql as 'begin new.slug := coalesce(new.slug, ''of the trigger''); return new; end';
create trigger slug before insert on members for each row execute function slug();
create table cards (id int primary key, member int not null unique references members);
create table orders (id serial primary key, member int not null references members, currency code not null references currencies,
  cents int not null check (cents >= 100), status text not null check (status in ('open', 'paid')), note text,
  starts date not null, ends date not null, check (ends > starts));
create table events (at date not null, note text) partition by range (at);
create table events_2031 partition of events for values from ('2031-01-01') to ('2032-01-01');
create table hard (id int, iban text not null check (iban ~ '^DE\d{20}$'), bic text not null check (bic ~ '^X.{7}X$'));
-- fixtures/kim.yaml --
members: [{id: 5, tier: gold, name: Ki}]
sql: insert into currencies values ('USD')
-- fixtures/of-the-app.yaml --
- {model: shop.order, pk: 1}
-- tools/t.yaml --
name: t
description: Looks.
sql: select 1
tests:
`

func TestASetupRowNamesOnlyWhatMatters(t *testing.T) {
	t.Parallel()
	harness.Run(t, harness.Project(t, store+`
- name: values
  setup: {orders: [{note: a}, {note: b}], events: [{note: c}]}
  assert:
    - {table: orders, where: {cents: 100, status: open, currency: EUR}, count: 2}
    - {table: members, where: {slug: of the trigger}, count: 1}
    - {table: events, count: 1}
- name: a parent each
  setup: {cards: [{id: 1}, {id: 2}, {id: 3, member: 40}]}
  assert: [{table: members, count: 3}, {table: members, where: {id: 40}, count: 1}]
- name: the setup's own parent
  setup: {orders: [{note: a}], members: [{tier: gold}]}
  assert: [{table: members, count: 1}]
- name: a fixture, changed
  setup: {members: [{id: 5, name: Le}], fixture: kim, orders: [{note: a}], sql: update orders set note = 'b'}
  assert:
    - {table: members, where: {id: 5, tier: gold, name: Le}, count: 1}
    - {table: orders, where: {member: 5, note: b}, count: 1}
    - {table: currencies, count: 2}
`), "gate", "t").Want(t, 0, "4 passed")
}

func TestAllThatASetupLacksIsListedAtOnce(t *testing.T) {
	t.Parallel()
	harness.Run(t, harness.Project(t, store+`
- {name: a, setup: {hard: [{id: 1}], fixture: kin, sql: alter table orders disable trigger all}, assert: [{unchanged: all}]}
`), "gate", "t").Want(t, 2, "iban, for the check hard_iban_check", "bic, for", `did you mean "kim"`, "can only change rows, not ALTER")
}

func TestWhatATriggerWouldGiveIsNotMadeUp(t *testing.T) {
	t.Parallel()
	harness.Run(t, harness.Project(t, `
-- shipyard.yaml --
name: bank
database: {schema: a.sql}
-- a.sql --
create table users (id int primary key, fee int not null, rate int not null);
create table wallets (id serial primary key, owner int not null unique references users, balance int not null);
create table moves (id int primary key, owner int not null references wallets (owner), fee int not null);
create function price() returns trigger language plpgsql as $$ begin
  if new.fee is null then select 42, 7 into strict new.fee, NEW.Rate; end if; return new; end $$;
create trigger price before insert on users for each row execute function price();
create function wallet() returns trigger language plpgsql as $$ begin
  insert into wallets (owner, balance) values (new.id, 100); return new; end $$;
create trigger wallet after insert on users for each row execute function wallet();
create function priced(m moves) returns moves language sql as 'select m.id, m.owner, coalesce(m.fee, 3)';
create function move() returns trigger language plpgsql as 'begin return priced(new); end';
create trigger move before insert on moves for each row execute function move();
-- tools/t.yaml --
name: t
description: Looks.
sql: select 1
tests:
- name: triggers
  setup: {users: [{id: 1}], moves: [{id: 1, owner: 1}]}
  assert:
    - {table: users, where: {fee: 42, rate: 7}, count: 1}
    - {table: wallets, where: {balance: 100}, count: 1}
    - {table: moves, where: {fee: 3}, count: 1}
`), "gate", "t").Want(t, 0, "1 passed")
}
