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
