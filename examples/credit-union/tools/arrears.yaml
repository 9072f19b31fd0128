name: arrears.get
description: Show what the member has past due, and their repayment plan if they have one. No rows means that they are up to date.
read_only: true
input:
  type: object
  properties:
    account_id: {type: string}
  required: [account_id]
bind: {account_id: caller.account_id}
sql: |
  select r.past_due, r.days_late, r.may_call, p.months as plan_months, p.per_month as plan_per_month
  from arrears r left join repayment_plans p using (account_id)
  where r.account_id = @account_id
tests:
  - name: shows-the-callers-arrears
    caller: {account_id: A-1008}
    result: [{past_due: 356.70, days_late: 41, may_call: true, plan_months: null, plan_per_month: null}]
  - {name: up-to-date-is-an-empty-list, caller: {account_id: A-1001}, result: []}
---
name: arrears.start_plan
description: Spread the past-due amount over some months, on top of the usual payment. More than 6 months waits for a person.
input:
  type: object
  properties:
    account_id: {type: string}
    months: {type: integer, minimum: 1, maximum: 12}
  required: [account_id, months]
bind: {account_id: caller.account_id}
sql:
  - sql: |
      insert into repayment_plans (account_id, months, per_month)
      select account_id, @months::integer, ceil(past_due * 100 / @months::integer) / 100 from arrears where account_id = @account_id
      on conflict do nothing
      returning months, per_month
    expect_rows: 1
    error: Nothing is past due, or there is already a plan.
tests:
  - name: rounds-up-so-that-the-plan-clears-the-debt
    caller: {account_id: A-1017}
    args: {months: 3}
    result: [{months: 3, per_month: 66.16}]
  - name: a-long-plan-waits-for-a-person
    caller: {account_id: A-1012}
    args: {months: 7}
    assert: [{approval_requested: arrears.start_plan}, {unchanged: all}]
  - {name: needs-arrears, caller: {account_id: A-1001}, args: {months: 3}, error: Nothing is past due}
---
name: arrears.stop_calls
description: Stop all phone calls to the member about what is past due.
input:
  type: object
  properties:
    account_id: {type: string}
  required: [account_id]
bind: {account_id: caller.account_id}
sql:
  - sql: update arrears set may_call = false where account_id = @account_id returning may_call
    expect_rows: 1
    error: Nothing is past due, so nobody is calling about it.
tests:
  - name: stops-calls-to-the-caller-alone
    caller: {account_id: A-1015}
    assert:
      - {table: arrears, where: {account_id: A-1015, may_call: false}, count: 1}
      - {table: arrears, change: updated, count: 1}
