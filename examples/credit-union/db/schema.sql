-- One loan for each member. The balance is what they owe, so it is negative if they overpaid.
create table accounts (
  id              text primary key,
  owner           text not null,
  email           text not null unique,
  balance         numeric(12, 2) not null,
  monthly_payment numeric(12, 2) not null check (monthly_payment >= 0)
);

create table credits (
  id         bigint generated always as identity primary key,
  account_id text not null references accounts,
  amount     numeric(12, 2) not null check (amount > 0),
  reason     text not null,
  created_at timestamptz not null default now()
);
create index on credits (account_id, created_at);

create table crm_notes (
  id         bigint generated always as identity primary key,
  account_id text not null references accounts,
  note       text not null,
  created_at timestamptz not null default now()
);
create index on crm_notes (account_id, created_at);

-- An outbox: a row here counts as sent.
create table emails (
  id         bigint generated always as identity primary key,
  account_id text not null references accounts,
  to_address text not null,
  subject    text not null,
  body       text not null,
  created_at timestamptz not null default now()
);

create table payment_deferrals (
  id         bigint generated always as identity primary key,
  account_id text not null references accounts,
  days       integer not null check (days between 1 and 45),
  reason     text not null,
  created_at timestamptz not null default now()
);

-- The staff's queue of matters that the agent may not decide.
create table approvals (
  id         bigint generated always as identity primary key,
  account_id text not null references accounts,
  kind       text not null
    check (kind in ('credit', 'fraud', 'dispute', 'hardship', 'bereavement', 'account_change', 'complaint')),
  amount     numeric(12, 2) check (amount >= 0),
  summary    text not null,
  status     text not null default 'pending' check (status in ('pending', 'approved', 'declined')),
  created_at timestamptz not null default now()
);
create index on approvals (account_id);
