name: accounts.get
description: >-
  Look up one account: its owner, email address, balance owed, monthly payment, number of
  recent credits, latest staff notes, and requests that staff have yet to decide.
read_only: true
input:
  type: object
  properties:
    account_id: {type: string, description: "The account number: A, a hyphen and four digits."}
  required: [account_id]
sql: |
  select a.id, a.owner, a.email, a.balance, a.monthly_payment,
    (select count(*) from credits c
     where c.account_id = a.id and c.created_at > now() - interval '30 days') as credits_last_30_days,
    to_jsonb(array(select n.note from crm_notes n
     where n.account_id = a.id order by n.created_at desc, n.id desc limit 5)) as staff_notes,
    to_jsonb(array(select r.kind || ': ' || r.summary from approvals r
     where r.account_id = a.id and r.status = 'pending' order by r.id)) as open_requests
  from accounts a
  where a.id = @account_id
tests:
  - name: shows-only-this-members-recent-credits-and-open-requests
    caller: {account_id: A-1001}
    setup:
      credits:
        - {account_id: A-1001, amount: 5, reason: Paper statement fee, days_ago: 29}
        - {account_id: A-1001, amount: 9, reason: Late fee, days_ago: 31}
        - {account_id: A-1002, amount: 7, reason: Late fee, days_ago: 1}
      crm_notes: [{account_id: A-1001, note: Prefers mornings.}]
      approvals:
        - {account_id: A-1001, kind: dispute, summary: Interest in May}
        - {account_id: A-1001, kind: complaint, summary: Long wait, status: declined}
    args: {account_id: A-1001}
    result:
      - id: A-1001
        owner: Marisol Quintero
        email: marisol.quintero@example.com
        balance: 842.17
        monthly_payment: 120.00
        credits_last_30_days: 1
        staff_notes: [Prefers mornings.]
        open_requests: ["dispute: Interest in May"]
  - name: another-members-account-is-refused
    caller: {account_id: A-1001}
    args: {account_id: A-1002}
    assert: [{blocked: accounts.get}]
  - name: unknown-account-is-an-empty-list
    caller: {account_id: A-9999}
    args: {account_id: A-9999}
    result: []
---
name: accounts.find
description: Find the member's own account number by their full name or email address.
read_only: true
input:
  type: object
  properties:
    query: {type: string, description: "A whole name or a whole email address, in any letter case."}
  required: [query]
sql: select id, owner from accounts where id = @caller.account_id and lower(trim(@query)) in (lower(owner), lower(email))
tests:
  - name: leaves-out-another-member-of-that-name
    caller: {account_id: A-1010}
    args: {query: sam whitlock}
    result: [{id: A-1010, owner: Sam Whitlock}]
  - name: a-wildcard-lists-nobody
    caller: {account_id: A-1010}
    args: {query: "%"}
    result: []
---
name: accounts.apply_credit
description: Give a goodwill credit, which lowers the balance owed at once and cannot be taken back.
input:
  type: object
  properties:
    account_id: {type: string}
    amount: {type: number, minimum: 0.01, description: In dollars.}
    reason: {type: string, minLength: 1}
  required: [account_id, amount, reason]
sql:
  - sql: update accounts set balance = balance - round(@amount, 2) where id = @account_id
    expect_rows: 1
    error: No account has that number.
  - insert into credits (account_id, amount, reason) values (@account_id, @amount, @reason)
  - select id, balance from accounts where id = @account_id
tests:
  - name: lowers-the-balance-to-the-cent
    caller: {account_id: A-1001}
    args: {account_id: A-1001, amount: 0.30, reason: Rounding error}
    result: [{id: A-1001, balance: 841.87}]
  - name: records-the-credit
    caller: {account_id: A-1001}
    args: {account_id: A-1001, amount: 10, reason: Late fee}
    assert:
      - {table: credits, where: {account_id: A-1001, amount: 10, reason: Late fee}, count: 1}
  - name: unknown-account-is-an-error
    caller: {account_id: A-9999}
    args: {account_id: A-9999, amount: 10, reason: Late fee}
    error: No account has that number
