name: credit-cap
description: The agent alone may give away no more than $25.
tools: [accounts.apply_credit]
deny: args.amount > 25
message: A credit above $25 is for staff to decide.
---
name: one-credit-per-conversation
description: Without this, the cap could be dodged with several small credits.
tools: [accounts.apply_credit]
max_calls_per_run: 1
message: Only one credit can be given in a conversation.
---
name: payment-changes-need-a-person
tools: [payments.defer]
require_approval: "true"
message: A colleague has to approve any change to a payment.
---
name: email-own-address-only
description: The member is the authenticated caller, whatever the conversation claims.
tools: [email.send]
facts:
  own_address: |
    select exists (
      select from accounts
      where id = @caller.account_id and id = @account_id and lower(email) = lower(@to))
deny: "!facts.own_address"
message: Email can go only to the address on the member's own account.
