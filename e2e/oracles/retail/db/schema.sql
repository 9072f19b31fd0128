create table users (
  user_id text primary key,
  first_name text not null,
  last_name text not null,
  email text not null,
  address1 text not null, address2 text not null, city text not null,
  state text not null, country text not null, zip text not null
);

create table payment_methods (
  payment_method_id text primary key,
  user_id text not null references users,
  source text not null check (source in ('credit_card', 'gift_card', 'paypal')),
  brand text,
  last_four text,
  balance numeric(12, 2) check ((balance is not null) = (source = 'gift_card'))
);
create index on payment_methods (user_id);

create table products (
  product_id text primary key,
  name text not null unique
);

create table variants (
  item_id text primary key,
  product_id text not null references products,
  options jsonb not null,
  available boolean not null,
  price numeric(12, 2) not null
);

create type order_status as enum (
  'pending', 'pending (item modified)', 'processed', 'delivered', 'cancelled', 'exchange requested', 'return requested'
);

create table orders (
  order_id text primary key,
  user_id text not null references users,
  position integer not null, -- Among the user's orders.
  status order_status not null,
  cancel_reason text,
  address1 text not null, address2 text not null, city text not null,
  state text not null, country text not null, zip text not null,
  unique (user_id, position)
);

create table order_items (
  order_id text references orders,
  line integer,
  item_id text not null references variants,
  price numeric(12, 2) not null,
  primary key (order_id, line)
);

create table fulfillments (
  order_id text references orders,
  line integer,
  tracking_id text[] not null,
  item_ids text[] not null,
  primary key (order_id, line)
);

create table payments (
  order_id text references orders,
  line integer,
  transaction_type text not null check (transaction_type in ('payment', 'refund')),
  amount numeric(12, 2) not null check (amount >= 0),
  payment_method_id text not null references payment_methods,
  primary key (order_id, line)
);

create table returns (
  order_id text primary key references orders,
  item_ids text[] not null,
  payment_method_id text not null references payment_methods
);

create table exchanges (
  order_id text primary key references orders,
  item_ids text[] not null,
  new_item_ids text[] not null,
  payment_method_id text not null references payment_methods,
  price_difference numeric(12, 2) not null
);

-- Each new payment or refund takes the order's next line, and moves a gift card's balance.
create function book(of_order text, kind text, total numeric, method text) returns void language sql as $$
  insert into payments
  select of_order, coalesce(max(line), 0) + 1, kind, total, method from payments where order_id = of_order;
  update payment_methods set balance = balance + case kind when 'refund' then total else -total end
  where payment_method_id = method and source = 'gift_card';
$$;

-- Whether the method is the buyer's own, and has the money.
create function can_pay(of_order text, method text, total numeric) returns boolean language sql stable as $$
  select exists (
    select from orders join payment_methods m using (user_id)
    where order_id = of_order and m.payment_method_id = method and (m.balance is null or m.balance >= total))
$$;

-- Whether the order holds each item as often as it is listed.
create function has_items(of_order text, items text[]) returns boolean language sql stable as $$
  select not exists (select unnest(items) except all select item_id from order_items where order_id = of_order)
$$;

-- What the new items cost more than the old. Null unless each is an available variant of the same product.
create function price_difference(of_order text, old_items text[], new_items text[]) returns numeric language sql stable as $$
  select case when count(*) = count(wanted.price - paid.price) then coalesce(sum(wanted.price - paid.price), 0) end
  from unnest(old_items, new_items) as pair (old_id, new_id)
  left join lateral (
    select i.price, v.product_id from order_items i join variants v using (item_id)
    where i.order_id = of_order and i.item_id = pair.old_id order by i.line limit 1
  ) paid on true
  left join variants wanted on wanted.item_id = pair.new_id and wanted.product_id = paid.product_id and wanted.available
$$;

create function sorted(items text[]) returns text[] language sql immutable as $$
  select array(select item from unnest(items) item order by item collate "C")
$$;

create view user_details as
select u.user_id,
  jsonb_build_object('first_name', first_name, 'last_name', last_name) as name,
  jsonb_build_object('address1', address1, 'address2', address2, 'city', city, 'state', state, 'country', country, 'zip', zip) as address,
  email,
  (select coalesce(jsonb_object_agg(payment_method_id, jsonb_strip_nulls(jsonb_build_object(
      'id', payment_method_id, 'source', source, 'brand', brand, 'last_four', last_four, 'balance', balance))), '{}')
   from payment_methods m where m.user_id = u.user_id) as payment_methods,
  array(select order_id from orders o where o.user_id = u.user_id order by position) as orders
from users u;

create view product_details as
select p.product_id, p.name,
  (select jsonb_object_agg(item_id, to_jsonb(v) - 'product_id') from variants v where v.product_id = p.product_id) as variants
from products p;

create view order_details as
select o.order_id, o.user_id, o.status, o.cancel_reason,
  jsonb_build_object('address1', address1, 'address2', address2, 'city', city, 'state', state, 'country', country, 'zip', zip) as address,
  to_jsonb(array(
    select jsonb_build_object('name', p.name, 'product_id', p.product_id, 'item_id', i.item_id, 'price', i.price, 'options', v.options)
    from order_items i join variants v using (item_id) join products p using (product_id)
    where i.order_id = o.order_id order by line)) as items,
  to_jsonb(array(select to_jsonb(f) - 'order_id' - 'line' from fulfillments f where f.order_id = o.order_id order by line)) as fulfillments,
  to_jsonb(array(select to_jsonb(p) - 'order_id' - 'line' from payments p where p.order_id = o.order_id order by line)) as payment_history,
  r.item_ids as return_items, r.payment_method_id as return_payment_method_id,
  e.item_ids as exchange_items, e.new_item_ids as exchange_new_items,
  e.payment_method_id as exchange_payment_method_id, e.price_difference as exchange_price_difference
from orders o left join returns r using (order_id) left join exchanges e using (order_id);
