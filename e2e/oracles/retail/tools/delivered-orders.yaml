name: exchange_delivered_order_items
description: Ask for delivered items to be swapped for other variants. No money moves yet.
input:
  type: object
  properties:
    order_id: {type: string}
    item_ids: {type: array, items: {type: string}}
    new_item_ids: {type: array, items: {type: string}}
    payment_method_id: {type: string}
  required: [order_id, item_ids, new_item_ids, payment_method_id]
  additionalProperties: false
sql:
  - sql: update orders set status = 'exchange requested' where order_id = @order_id and status = 'delivered'
    expect_rows: 1
    error: No delivered order has that number.
  - sql: select 1 where has_items(@order_id, @item_ids)
    expect_rows: 1
    error: The order does not hold all of those items.
  - sql: select 1 where price_difference(@order_id, @item_ids, @new_item_ids) is not null
    expect_rows: 1
    error: Each item needs one available variant of the same product in its place.
  - sql: |
      insert into exchanges (order_id, item_ids, new_item_ids, payment_method_id, price_difference)
      select @order_id, sorted(@item_ids), sorted(@new_item_ids), @payment_method_id, difference
      from price_difference(@order_id, @item_ids, @new_item_ids) difference
      where can_pay(@order_id, @payment_method_id, difference)
    expect_rows: 1
    error: The method must be one of the buyer's, with enough money on it.
  - select * from order_details where order_id = @order_id
---
name: return_delivered_order_items
description: Ask for delivered items to be taken back. No money moves yet.
input:
  type: object
  properties:
    order_id: {type: string}
    item_ids: {type: array, items: {type: string}}
    payment_method_id: {type: string}
  required: [order_id, item_ids, payment_method_id]
  additionalProperties: false
sql:
  - sql: update orders set status = 'return requested' where order_id = @order_id and status = 'delivered'
    expect_rows: 1
    error: No delivered order has that number.
  - sql: select 1 where has_items(@order_id, @item_ids)
    expect_rows: 1
    error: The order does not hold all of those items.
  - sql: |
      insert into returns (order_id, item_ids, payment_method_id)
      select o.order_id, sorted(@item_ids), m.payment_method_id
      from orders o join payment_methods m using (user_id) join payments p on p.order_id = o.order_id and p.line = 1
      where o.order_id = @order_id and m.payment_method_id = @payment_method_id
        and (m.source = 'gift_card' or m.payment_method_id = p.payment_method_id)
    expect_rows: 1
    error: A refund goes to the method that paid, or to one of the buyer's gift cards.
  - select * from order_details where order_id = @order_id
