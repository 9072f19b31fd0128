name: loans.get
description: Show the member's loan, and any applications that they have made for another.
read_only: true
input:
  type: object
  properties:
    account_id: {type: string}
  required: [account_id]
bind: {account_id: caller.account_id}
sql: |
  select a.balance, a.monthly_payment, t.purpose, t.apr, t.due_day,
    to_jsonb(array(select jsonb_build_object('amount', p.amount, 'status', p.status, 'next_step', p.next_step)
     from loan_applications p where p.account_id = a.id order by p.id)) as applications
  from accounts a join loan_terms t on t.account_id = a.id
  where a.id = @account_id
tests:
  - name: shows-only-the-callers-applications
    caller: {account_id: A-1009}
    result:
      - balance: 653.48
        monthly_payment: 96.25
        purpose: personal
        apr: 9.60
        due_day: 15
        applications: [{amount: 7500.00, status: needs_documents, next_step: Send your two latest pay stubs.}]
---
name: loans.estimate_payoff
description: Estimate how many months the member's loan has left, and the interest still to pay. It changes nothing.
read_only: true
input:
  type: object
  properties:
    account_id: {type: string}
    extra: {type: number, minimum: 0, default: 0, description: Dollars added to every monthly payment.}
  required: [account_id]
bind: {account_id: caller.account_id}
script: |
  // Whole cents and basis points, so that no sum is rounded by a double.
  const [loan] = db.query(`
    select (a.balance * 100)::bigint as owed, ((a.monthly_payment + @extra::numeric) * 100)::bigint as payment,
      (t.apr * 100)::integer as rate
    from accounts a join loan_terms t on t.account_id = a.id where a.id = @account_id`);
  if (!loan) throw new Error("This member has no loan.");
  let owed = loan.owed, months = 0, interest = 0;
  while (owed > 0) {
    const charge = Math.round(owed * loan.rate / 120000);
    if (charge >= loan.payment) throw new Error("The monthly payment does not cover the interest.");
    owed += charge - loan.payment;
    interest += charge;
    months++;
  }
  return {months, interest: (interest / 100).toFixed(2)};
tests:
  - name: charges-interest-on-what-is-left-each-month
    description: At 1% a month, the interest is $10.00, then $5.10, then $0.15.
    caller: {account_id: A-1001}
    setup:
      accounts: [{id: A-1001, balance: 1000, monthly_payment: 400}]
      loan_terms: [{account_id: A-1001, apr: 12}]
    args: {extra: 100}
    result: {months: 3, interest: "15.25"}
  - name: a-paid-off-loan-has-nothing-left
    caller: {account_id: A-1005}
    result: {months: 0, interest: "0.00"}
  - name: a-loan-that-never-shrinks-is-an-error
    caller: {account_id: A-1019}
    setup: {accounts: [{id: A-1019, monthly_payment: 50}]}
    error: does not cover the interest
