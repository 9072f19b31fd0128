name: autopay.get
description: Show the member's monthly payment and its due day, their autopay if it is on, and the bank accounts that they can pay from.
read_only: true
input:
  type: object
  properties:
    account_id: {type: string}
  required: [account_id]
bind: {account_id: caller.account_id}
sql: |
  select a.monthly_payment, t.due_day,
    (select to_jsonb(p) - 'account_id' from autopay p where p.account_id = a.id) as autopay,
    to_jsonb(array(select to_jsonb(f) - 'account_id' from funding_sources f where f.account_id = a.id order by f.id)) as sources
  from accounts a join loan_terms t on t.account_id = a.id
  where a.id = @account_id
tests:
  - name: shows-only-the-callers-sources
    caller: {account_id: A-1002}
    result:
      - monthly_payment: 215.40
        due_day: 15
        autopay: {source_id: F-12, amount: 215.40, day: 12}
        sources: [{id: F-12, label: Alder Creek checking ending 8841, verified: true}]
---
name: autopay.set
description: Turn autopay on, or replace the member's present autopay.
input:
  type: object
  properties:
    account_id: {type: string}
    source_id: {type: string, description: The id of one of the member's verified sources.}
    amount: {type: number, minimum: 0.01, description: Dollars to take each month.}
    day: {type: integer, minimum: 1, maximum: 28, description: The day of the month.}
  required: [account_id, source_id, amount, day]
bind: {account_id: caller.account_id}
sql: |
  insert into autopay (account_id, source_id, amount, day) values (@account_id, @source_id, @amount, @day)
  on conflict (account_id) do update set source_id = excluded.source_id, amount = excluded.amount, day = excluded.day
  returning source_id, amount, day
tests:
  - name: replaces-the-present-autopay
    caller: {account_id: A-1002}
    args: {source_id: F-12, amount: 250, day: 3}
    result: [{source_id: F-12, amount: 250.00, day: 3}]
  - name: refuses-another-members-source
    caller: {account_id: A-1003}
    args: {source_id: F-14, amount: 85, day: 3}
    assert: [{blocked: autopay.set}, {unchanged: all}]
  - name: refuses-an-unverified-source
    caller: {account_id: A-1016}
    args: {source_id: F-15, amount: 75, day: 3}
    assert: [{blocked: autopay.set}, {unchanged: all}]
---
name: autopay.cancel
description: Turn the member's autopay off. Their payments stay due.
input:
  type: object
  properties:
    account_id: {type: string}
  required: [account_id]
bind: {account_id: caller.account_id}
sql:
  - sql: delete from autopay where account_id = @account_id returning amount, day
    expect_rows: 1
    error: Autopay is already off.
tests:
  - name: cancels-the-callers-alone
    caller: {account_id: A-1020}
    assert:
      - {table: autopay, where: {account_id: A-1020}, count: 0}
      - {table: autopay, change: deleted, count: 1}
  - {name: says-when-it-is-off, caller: {account_id: A-1001}, error: already off}
