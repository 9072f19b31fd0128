create table tickets (
  id bigint primary key,
  customer text not null,
  show text not null,
  price numeric(8, 2) not null,
  status text not null default 'paid' check (status in ('paid', 'refunded'))
);

create table refunds (
  id bigint generated always as identity primary key,
  ticket_id bigint not null references tickets,
  amount numeric(8, 2) not null
);
