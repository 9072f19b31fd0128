name: charges.dispute
description: Dispute all or part of a posted card charge with the merchant. More than $500 waits for a person.
input:
  type: object
  properties:
    account_id: {type: string}
    charge_id: {type: string}
    reason: {type: string, enum: [duplicate, not_received, wrong_amount, cancelled]}
    amount: {type: number, minimum: 0.01, description: The dollars that the member should get back.}
  required: [account_id, charge_id, reason, amount]
bind: {account_id: caller.account_id}
sql:
  - sql: |
      select c.id from card_charges c join cards k on k.id = c.card_id
      where c.id = @charge_id and k.account_id = @account_id and c.status = 'posted' and c.amount >= @amount
    expect_rows: 1
    error: The member has no such posted charge of at least that amount.
  - sql: |
      insert into disputes (charge_id, reason, amount) values (@charge_id, @reason, @amount)
      on conflict do nothing
      returning charge_id, amount
    expect_rows: 1
    error: That charge is already disputed.
tests:
  - name: disputes-part-of-a-charge
    caller: {account_id: A-1009}
    args: {charge_id: T-504, reason: wrong_amount, amount: 45}
    result: [{charge_id: T-504, amount: 45.00}]
  - name: refuses-more-than-the-charge
    caller: {account_id: A-1009}
    args: {charge_id: T-504, reason: wrong_amount, amount: 83.01}
    error: no such posted charge
  - name: refuses-another-members-charge
    caller: {account_id: A-1009}
    args: {charge_id: T-501, reason: duplicate, amount: 64.28}
    error: no such posted charge
  - name: refuses-a-second-dispute
    caller: {account_id: A-1001}
    setup: {disputes: [{charge_id: T-502, reason: duplicate, amount: 64.28}]}
    args: {charge_id: T-502, reason: duplicate, amount: 64.28}
    error: already disputed
---
name: charges.answer_alert
description: Close the fraud alert on a charge with the member's answer. A genuine charge is then paid, and a fraudulent one goes to the fraud team.
input:
  type: object
  properties:
    account_id: {type: string}
    charge_id: {type: string}
    answer: {type: string, enum: [genuine, fraud]}
  required: [account_id, charge_id, answer]
bind: {account_id: caller.account_id}
sql:
  - sql: |
      update fraud_alerts f set status = @answer
      from card_charges c join cards k on k.id = c.card_id
      where f.charge_id = @charge_id and f.status = 'open' and c.id = f.charge_id and k.account_id = @account_id
      returning f.charge_id, f.status
    expect_rows: 1
    error: The member has no open alert on that charge.
tests:
  - name: records-the-answer
    caller: {account_id: A-1018}
    args: {charge_id: T-507, answer: genuine}
    result: [{charge_id: T-507, status: genuine}]
  - name: refuses-another-members-alert
    caller: {account_id: A-1018}
    args: {charge_id: T-506, answer: genuine}
    error: no open alert
  - name: fraud-cannot-be-turned-into-genuine
    caller: {account_id: A-1014}
    setup: {fraud_alerts: [{charge_id: T-506, status: fraud}]}
    args: {charge_id: T-506, answer: genuine}
    error: no open alert
