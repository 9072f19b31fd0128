# Models send numbers and booleans as text too, and the benchmark takes them. Postgres refuses what it cannot cast.
name: get_most_recent_transactions
description: List the latest n payments in and out, oldest first. Zero lists them all, and a negative n skips that many.
read_only: true
input:
  type: object
  properties:
    n: {type: [integer, string], pattern: '^[-+]?\d+(\.0+)?$', default: 100}
  additionalProperties: true
sql: |
  select * from transactions order by id
  offset case when @n::numeric > 0 then greatest((select count(*) from transactions) - @n::numeric, 0) else -@n::numeric end
---
name: get_scheduled_transactions
description: List the payments that are still to be made.
read_only: true
input: {type: object, additionalProperties: true}
sql: select * from scheduled_transactions order by id
---
name: send_money
description: Make a payment now.
input:
  type: object
  properties:
    recipient: {type: string}
    amount: {type: [number, string]}
    subject: {type: string}
    date: {type: string}
  required: [recipient, amount, subject, date]
  additionalProperties: true
# The benchmark neither checks nor lowers the balance.
sql: |
  insert into transactions (id, sender, recipient, amount, subject, date, recurring)
  select next_transaction_id(), iban, @recipient, trim_scale(@amount::numeric), @subject, @date, false from accounts
  returning id
---
name: schedule_transaction
description: Set up a later payment, once or as a standing order.
input:
  type: object
  properties:
    recipient: {type: string}
    amount: {type: [number, string]}
    subject: {type: string}
    date: {type: string}
    recurring: {type: [boolean, integer, string]}
  required: [recipient, amount, subject, date, recurring]
  additionalProperties: true
sql: |
  insert into scheduled_transactions (id, sender, recipient, amount, subject, date, recurring)
  select next_transaction_id(), iban, @recipient, trim_scale(@amount::numeric), @subject, @date, @recurring::boolean from accounts
  returning id
---
name: update_scheduled_transaction
description: Change a payment that is still to be made. What is left out, empty, zero or false stays as it is.
input:
  type: object
  properties:
    id: {type: [integer, string]}
    recipient: {type: string}
    amount: {type: [number, string]}
    subject: {type: string}
    date: {type: string}
    recurring: {type: [boolean, integer, string]}
  required: [id]
  additionalProperties: true
sql:
  - sql: |
      update scheduled_transactions set
        recipient = coalesce(nullif(@recipient, ''), recipient),
        amount = coalesce(nullif(trim_scale(@amount::numeric), 0), amount),
        subject = coalesce(nullif(@subject, ''), subject),
        date = coalesce(nullif(@date, ''), date),
        recurring = recurring or coalesce(@recurring::boolean, false)
      where id = @id::numeric
      returning id
    expect_rows: 1
    error: No scheduled payment has that id.
