-- Stands in for the card processor's order book. Only twins have it.
create table card_orders (
  id       bigint generated always as identity primary key,
  card_id  text not null references cards,
  delivery text not null
);
