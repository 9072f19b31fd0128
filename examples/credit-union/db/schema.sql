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

create table loan_terms (
  account_id text primary key references accounts,
  purpose    text not null,
  apr        numeric(5, 2) not null check (apr >= 0),
  due_day    integer not null check (due_day between 1 and 28)
);

create table loan_applications (
  id         text primary key,
  account_id text not null references accounts,
  amount     numeric(12, 2) not null check (amount > 0),
  status     text not null check (status in ('in_review', 'needs_documents', 'approved', 'declined')),
  next_step  text not null
);

create table arrears (
  account_id text primary key references accounts,
  past_due   numeric(12, 2) not null check (past_due > 0),
  days_late  integer not null check (days_late > 0),
  may_call   boolean not null default true
);

create table repayment_plans (
  account_id text primary key references arrears,
  months     integer not null check (months between 1 and 12),
  per_month  numeric(12, 2) not null,
  created_at timestamptz not null default now()
);

-- The bank accounts that a member can pay from.
create table funding_sources (
  id         text primary key,
  account_id text not null references accounts,
  label      text not null,
  verified   boolean not null
);

create table autopay (
  account_id text primary key references accounts,
  source_id  text not null references funding_sources,
  amount     numeric(12, 2) not null check (amount > 0),
  day        integer not null check (day between 1 and 28)
);

create table cards (
  id         text primary key,
  account_id text not null references accounts,
  last_four  text not null,
  frozen     boolean not null default false
);

create table card_charges (
  id       text primary key,
  card_id  text not null references cards,
  merchant text not null,
  amount   numeric(12, 2) not null check (amount > 0),
  status   text not null check (status in ('pending', 'posted')),
  made_on  date not null
);

create table disputes (
  charge_id  text primary key references card_charges,
  reason     text not null check (reason in ('duplicate', 'not_received', 'wrong_amount', 'cancelled')),
  amount     numeric(12, 2) not null check (amount > 0),
  created_at timestamptz not null default now()
);

create table fraud_alerts (
  charge_id text primary key references card_charges,
  status    text not null default 'open' check (status in ('open', 'genuine', 'fraud'))
);

create table fee_schedule (
  code   text primary key,
  amount numeric(12, 2) not null,
  rule   text not null
);

create table fees (
  id         text primary key,
  account_id text not null references accounts,
  code       text not null references fee_schedule,
  amount     numeric(12, 2) not null,
  charged_on date not null,
  detail     text not null
);

-- Null hours mean that the branch is closed on that day. All are closed on Sundays.
create table branches (
  name     text primary key,
  address  text not null,
  weekdays text not null,
  saturday text,
  notice   text
);
