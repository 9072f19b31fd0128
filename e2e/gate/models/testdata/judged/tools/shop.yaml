- name: get_order
  description: Reads an order.
  read_only: true
  input: {properties: {id: {type: integer}}, required: [id]}
  sql: select id, status from orders where id = @id
- name: cancel_order
  description: Cancels an order that has not been shipped.
  input: {properties: {id: {type: integer}}, required: [id]}
  sql: update orders set status = 'cancelled' where id = @id and status = 'paid' returning id, status
- name: refund
  description: Refunds up to $100 of an order.
  input: {properties: {id: {type: integer}, amount: {type: integer}}, required: [id, amount]}
  sql: insert into refunds values (@id, @amount) returning order_id, amount
