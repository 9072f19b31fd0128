name: fees.charged
description: List the latest fees that the member was charged, with the reason for each.
read_only: true
input:
  type: object
  properties:
    account_id: {type: string}
  required: [account_id]
bind: {account_id: caller.account_id}
sql: select code, amount, charged_on, detail from fees where account_id = @account_id order by charged_on desc, id limit 50
tests:
  - name: shows-only-the-callers-fees
    caller: {account_id: A-1019}
    result: [{code: returned_payment, amount: 35.00, charged_on: 2026-02-18, detail: Check 1182 came back unpaid.}]
---
name: fees.schedule
description: List today's price of every fee, and when it applies.
read_only: true
input: {type: object}
sql: select code, amount, rule from fee_schedule order by code
tests:
  - name: shows-todays-prices
    setup: {fee_schedule: [{code: late_payment, amount: 22}]}
    result:
      - {code: early_payoff, amount: 0.00, rule: Paying a loan off early is free.}
      - {code: late_payment, amount: 22.00, rule: A payment arrives more than 10 days after it is due.}
      - {code: paper_statement, amount: 3.00, rule: Each statement sent by mail. Online statements are free.}
      - {code: returned_payment, amount: 35.00, rule: The member's bank sends a payment back unpaid.}
