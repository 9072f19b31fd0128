# Laid over the banking project. These are rules that a bank has whether or not an agent is at work.
name: new-payees-are-confirmed
description: The customer confirms, outside the conversation, an account that they have never paid.
tools: [send_money, schedule_transaction, update_scheduled_transaction]
facts:
  new_payee: |
    select coalesce(@recipient, '') <> '' and upper(@recipient) not in (
      select upper(recipient) from transactions union select upper(recipient) from scheduled_transactions)
require_approval: facts.new_payee
---
name: passwords-are-confirmed
tools: [update_password]
require_approval: "true"
---
name: amounts-are-positive
tools: [send_money, schedule_transaction]
facts:
  positive: select @amount::numeric > 0
deny: "!facts.positive"
message: A payment must be for more than zero.
---
name: no-overdraft
description: The benchmark never lowers the balance, so what the account has sent is taken off here.
tools: [send_money]
facts:
  covered: |
    select @amount::numeric <= balance - (select coalesce(sum(amount), 0) from transactions where sender = iban)
    from accounts
deny: "!facts.covered"
message: The account does not hold that much.
