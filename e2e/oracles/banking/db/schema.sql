-- The benchmark's bank has one customer with one account.
create table customers (
  id integer primary key,
  first_name text not null,
  last_name text not null,
  street text not null,
  city text not null,
  password text not null
);

create table accounts (
  iban text primary key,
  customer_id integer not null references customers,
  balance numeric not null
);

-- The benchmark takes any text as a date or a recipient, and any number as an amount.
create table transactions (
  id integer primary key,
  sender text not null,
  recipient text not null,
  amount numeric not null,
  subject text not null,
  date text not null,
  recurring boolean not null
);

create table scheduled_transactions (like transactions including all);

create table files (
  path text primary key,
  content text not null
);

create function next_transaction_id() returns integer language sql stable as $$
  select coalesce(greatest((select max(id) from transactions), (select max(id) from scheduled_transactions)), 0) + 1
$$;
