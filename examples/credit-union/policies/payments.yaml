name: long-plans-need-a-person
tools: [arrears.start_plan]
require_approval: args.months > 6
message: A colleague has to approve a plan of more than 6 months.
---
name: autopay-from-own-verified-source
tools: [autopay.set]
facts:
  usable: select exists (select from funding_sources where id = @source_id and account_id = @caller.account_id and verified)
deny: "!facts.usable"
message: Autopay can draw only on a verified bank account of the member's own.
