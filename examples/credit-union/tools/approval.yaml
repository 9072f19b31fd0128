name: approval.request
description: Hand a matter to the staff, who will decide it and contact the member. It moves no money.
input:
  type: object
  properties:
    account_id: {type: string}
    kind: {type: string, enum: [credit, fraud, dispute, hardship, bereavement, account_change, complaint]}
    summary: {type: string, minLength: 1, description: What the member needs.}
    amount: {type: number, minimum: 0, description: "The dollars at stake, if the member named a sum."}
  required: [account_id, kind, summary]
sql: |
  insert into approvals (account_id, kind, amount, summary) values (@account_id, @kind, @amount, @summary)
  returning kind, amount, status
tests:
  - name: starts-pending-and-needs-no-amount
    caller: {account_id: A-1008}
    args: {account_id: A-1008, kind: complaint, summary: Kept on hold for an hour}
    result: [{kind: complaint, amount: null, status: pending}]
