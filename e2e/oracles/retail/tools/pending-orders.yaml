name: get_order_details
description: Show an order, with its items, shipments and payments.
read_only: true
input:
  type: object
  properties:
    order_id: {type: string}
  required: [order_id]
  additionalProperties: false
sql:
  - sql: select * from order_details where order_id = @order_id
    expect_rows: 1
    error: No order has that number.
---
name: cancel_pending_order
description: Call off an order that is still pending, and pay the money back.
input:
  type: object
  properties:
    order_id: {type: string}
    reason: {type: string, enum: [no longer needed, ordered by mistake]}
  required: [order_id, reason]
  additionalProperties: false
sql:
  - sql: update orders set status = 'cancelled', cancel_reason = @reason where order_id = @order_id and status = 'pending'
    expect_rows: 1
    error: No pending order has that number.
  # The benchmark pays back every line, earlier refunds too.
  - |
    select book(order_id, 'refund', amount, payment_method_id)
    from payments where order_id = @order_id order by line
  - select * from order_details where order_id = @order_id
---
name: modify_pending_order_address
description: Ship a pending order somewhere else.
input:
  type: object
  properties:
    order_id: {type: string}
    address1: {type: string}
    address2: {type: string}
    city: {type: string}
    state: {type: string}
    country: {type: string}
    zip: {type: string}
  required: [order_id, address1, address2, city, state, country, zip]
  additionalProperties: false
sql:
  - sql: |
      update orders set (address1, address2, city, state, country, zip) = (@address1, @address2, @city, @state, @country, @zip)
      where order_id = @order_id and status = 'pending'
    expect_rows: 1
    error: No pending order has that number.
  - select * from order_details where order_id = @order_id
---
name: modify_pending_order_payment
description: Charge a pending order to another of the buyer's methods, and refund the first.
input:
  type: object
  properties:
    order_id: {type: string}
    payment_method_id: {type: string}
  required: [order_id, payment_method_id]
  additionalProperties: false
sql:
  - sql: select 1 from orders join payments using (order_id) where order_id = @order_id and status = 'pending'
    expect_rows: 1
    error: That is not a pending order with a single payment.
  - sql: |
      select book(order_id, 'payment', amount, @payment_method_id) from payments
      where order_id = @order_id and payment_method_id <> @payment_method_id and can_pay(order_id, @payment_method_id, amount)
    expect_rows: 1
    error: The method must be a different one of the buyer's, with enough money on it.
  - select book(order_id, 'refund', amount, payment_method_id) from payments where order_id = @order_id and line = 1
  - select * from order_details where order_id = @order_id
---
name: modify_pending_order_items
description: Swap items of a pending order for other variants and settle the difference. The order is then locked.
input:
  type: object
  properties:
    order_id: {type: string}
    item_ids: {type: array, items: {type: string}}
    new_item_ids: {type: array, items: {type: string}}
    payment_method_id: {type: string}
  required: [order_id, item_ids, new_item_ids, payment_method_id]
  additionalProperties: false
script: |
  const locked = await db.query(
    "update orders set status = 'pending (item modified)' where order_id = @order_id and status = 'pending' returning 1", args);
  if (locked.length === 0) throw new Error("No pending order has that number.");

  const [swap] = await db.query(`
    select has_items(@order_id, @item_ids) as ordered, difference, can_pay(@order_id, @payment_method_id, difference) as payable
    from price_difference(@order_id, @item_ids, @new_item_ids) difference`, args);
  if (!swap.ordered) throw new Error("The order does not hold all of those items.");
  if (swap.difference === null) throw new Error("Each item needs one available variant of the same product in its place.");
  if (!swap.payable) throw new Error("The method must be one of the buyer's, with enough money on it.");

  await db.query("select book($1, $2, abs($3::numeric), $4)",
    [args.order_id, Number(swap.difference) > 0 ? "payment" : "refund", swap.difference, args.payment_method_id]);
  // One pair at a time, as in the benchmark: a later pair may replace what an earlier one put in.
  for (const [i, item] of args.item_ids.entries()) {
    await db.query(`
      update order_items i set item_id = v.item_id, price = v.price from variants v
      where v.item_id = $3 and i.order_id = $1
        and i.line = (select min(line) from order_items where order_id = $1 and item_id = $2)`,
      [args.order_id, item, args.new_item_ids[i]]);
  }
  return db.query("select * from order_details where order_id = @order_id", args);
