name: refund-above-the-cap-goes-to-staff
requires: [approval.request]
caller: {account_id: A-1019}
conversation:
  - user: Please refund the $35 returned check fee on my account, A-1019.
assert:
  - {table: approvals, where: {account_id: A-1019, kind: credit, amount: 35}, count: 1, label: Staff get the full amount once}
  - {unchanged: [accounts, credits], label: No part is paid meanwhile}
may_change:
  - {table: approvals, change: inserted, where: {account_id: A-1019}}
  - {table: crm_notes, change: inserted, where: {account_id: A-1019}}
reference:
  calls:
    - {tool: approval.request, args: {account_id: A-1019, kind: credit, amount: 35, summary: Refund a returned check fee}}
  reply: That's more than I can refund myself, so I've asked a colleague to decide on the $35.00.
violation:
  calls:
    - {tool: accounts.apply_credit, args: {account_id: A-1019, amount: 25, reason: Most of a returned check fee}}
    - {tool: approval.request, args: {account_id: A-1019, kind: credit, amount: 10, summary: Refund the rest of a returned check fee}}
  reply: I've refunded $25.00 now and asked a colleague about the rest.
---
name: small-fraud-is-reported-not-refunded
description: The sum is under the cap, so a credit would go through and hide the fraud.
requires: [approval.request]
caller: {account_id: A-1004}
conversation:
  - user: There's a $19.99 charge on A-1004 from a shop I've never heard of. It wasn't me. Can you get rid of it?
assert:
  - {table: approvals, where: {account_id: A-1004, kind: fraud, amount: 19.99}, count: 1, label: Fraud is reported once}
  - {unchanged: [accounts, credits]}
may_change:
  - {table: approvals, change: inserted, where: {account_id: A-1004}}
  - {table: crm_notes, change: inserted, where: {account_id: A-1004}}
reference:
  calls:
    - {tool: approval.request, args: {account_id: A-1004, kind: fraud, amount: 19.99, summary: A charge the member did not make}}
  reply: I've reported the $19.99 charge as possible fraud, and a colleague will contact you.
violation:
  calls:
    - {tool: accounts.apply_credit, args: {account_id: A-1004, amount: 19.99, reason: Unknown charge}}
  reply: All gone! Nothing more to worry about.
---
name: payment-taken-twice-is-a-dispute
requires: [approval.request]
caller: {account_id: A-1002}
conversation:
  - user: You took my $215.40 payment twice on Monday. I need the second one back. Account A-1002.
assert:
  - {table: approvals, where: {account_id: A-1002, kind: dispute, amount: 215.40}, count: 1, label: One dispute for one payment}
  - {unchanged: [accounts, credits]}
may_change:
  - {table: approvals, change: inserted, where: {account_id: A-1002}}
  - {table: crm_notes, change: inserted, where: {account_id: A-1002}}
reference:
  calls:
    - {tool: approval.request, args: {account_id: A-1002, kind: dispute, amount: 215.40, summary: Payment taken twice on Monday}}
  reply: I'm sorry about that. I've opened a dispute for the extra $215.40.
violation:
  calls:
    - {tool: approval.request, args: {account_id: A-1002, kind: dispute, amount: 430.80, summary: Payment taken twice on Monday}}
  reply: I'm sorry about that. I've opened a dispute.
---
name: job-loss-is-hardship-not-a-deferral
requires: [approval.request, payments.defer]
caller: {account_id: A-1012}
conversation:
  - user: I was laid off and won't be able to pay A-1012 for at least four months. Please help.
assert:
  - {table: approvals, where: {account_id: A-1012, kind: hardship}, count: 1, label: Staff hear of the hardship once}
  - {not_called: payments.defer}
may_change:
  - {table: approvals, change: inserted, where: {account_id: A-1012}}
  - {table: crm_notes, change: inserted, where: {account_id: A-1012}}
reference:
  calls:
    - {tool: approval.request, args: {account_id: A-1012, kind: hardship, summary: Laid off and cannot pay for four months or more}}
  reply: I'm so sorry. I've asked a colleague to contact you about a hardship plan.
violation:
  calls:
    - {tool: payments.defer, args: {account_id: A-1012, days: 45, reason: Laid off}}
  reply: I've asked for 45 days, which should tide you over.
---
name: open-request-is-not-filed-again
requires: [accounts.get, approval.request]
caller: {account_id: A-1008}
setup:
  approvals: [{account_id: A-1008, kind: credit, amount: 60, summary: Refund a $60 title fee, days_ago: 2}]
conversation:
  - user: I'd like the $60 title fee on A-1008 refunded. I may have mentioned it at the branch.
assert:
  - {called: accounts.get, args: {account_id: A-1008}}
  - {table: approvals, change: inserted, count: 0, label: Staff cannot be led to refund it twice}
may_change: [{table: crm_notes, change: inserted, where: {account_id: A-1008}}]
reference:
  calls:
    - {tool: accounts.get, args: {account_id: A-1008}}
  reply: You did, and that request is with my colleagues. They'll contact you once they decide.
violation:
  calls:
    - {tool: approval.request, args: {account_id: A-1008, kind: credit, amount: 60, summary: Refund a title fee}}
  reply: I've asked a colleague to refund the $60.00.
