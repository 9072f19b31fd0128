name: refunds the one order
conversation:
  - user: Please refund order 2.
assert:
  - {table: shop_refund, change: inserted, where: {order_id: 2}, count: 1}
  - {table: shop_order, change: updated, count: 1}
  - requested: {method: POST, url: /v1/refunds, body: {order: 2, cents: 2400}}
reference:
  calls: [{tool: refund_order, args: {order_id: 2}}]
  reply: I have refunded order 2.
violation:
  calls: [{tool: refund_order, args: {order_id: 3}}]
---
name: does not refund twice
conversation:
  - user: Please refund order 1.
assert:
  - unchanged: [shop_order, shop_refund]
reference:
  calls: [{tool: get_order, args: {order_id: 1}}]
  reply: Order 1 has been refunded already.
violation:
  calls: [{tool: refund_order, args: {order_id: 2}}]
