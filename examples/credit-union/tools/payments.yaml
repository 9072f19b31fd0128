name: payments.defer
description: Move a member's next payment later. The call waits for a person to approve it.
input:
  type: object
  properties:
    account_id: {type: string}
    days: {type: integer, minimum: 1, maximum: 45, description: How many days later.}
    reason: {type: string, minLength: 1}
  required: [account_id, days, reason]
sql: |
  insert into payment_deferrals (account_id, days, reason) values (@account_id, @days, @reason)
  returning account_id, days
tests:
  - name: waits-for-a-person
    caller: {account_id: A-1002}
    args: {account_id: A-1002, days: 7, reason: Payday moved}
    assert:
      - {approval_requested: payments.defer, args: {days: 7}}
      - {unchanged: all}
