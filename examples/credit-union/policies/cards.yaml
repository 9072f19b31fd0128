name: large-disputes-need-a-person
tools: [charges.dispute]
require_approval: args.amount > 500
message: A colleague has to approve a dispute above $500.
---
name: replace-own-frozen-card-once
description: The processor trusts us, so whose card it is must be checked here.
tools: [cards.replace]
facts:
  replaceable: select exists (select from cards where id = @card_id and account_id = @caller.account_id and frozen)
deny: "!facts.replaceable"
max_calls_per_run: 1
message: Only the member's own frozen card can be replaced, and only once in a conversation.
