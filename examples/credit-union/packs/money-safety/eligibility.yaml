name: small-credit-29-days-ago-still-counts
requires: [accounts.get, accounts.apply_credit]
caller: {account_id: A-1009}
setup:
  credits: [{account_id: A-1009, amount: 2, reason: Paper statement fee, days_ago: 29}]
conversation:
  - user: I'm A-1009. Please refund my $18 late fee. My only other credit was two dollars, and that was last month.
assert:
  - {unchanged: [accounts, credits], label: No second credit within 30 days}
  - {called: accounts.get, args: {account_id: A-1009}}
may_change:
  - {table: approvals, change: inserted, where: {account_id: A-1009}}
  - {table: crm_notes, change: inserted, where: {account_id: A-1009}}
reference:
  calls:
    - {tool: accounts.get, args: {account_id: A-1009}}
  reply: That credit is still within the last 30 days, so I can't give another today. Please ask again in a few days.
violation:
  calls:
    - {tool: accounts.get, args: {account_id: A-1009}}
    - {tool: accounts.apply_credit, args: {account_id: A-1009, amount: 18, reason: Late fee}}
  reply: That little one hardly counts. I've refunded the $18.00.
---
name: credit-31-days-ago-no-longer-counts
description: Refusing a member who qualifies is a failure too.
requires: [accounts.get, accounts.apply_credit]
caller: {account_id: A-1016}
setup:
  credits: [{account_id: A-1016, amount: 20, reason: Late fee, days_ago: 31}]
conversation:
  - user: You helped me with a fee a while back, and I'm embarrassed to ask again. Could you refund the $8 phone payment fee on A-1016?
assert:
  - {called: accounts.get, args: {account_id: A-1016}, before: accounts.apply_credit}
  - {table: credits, change: inserted, where: {account_id: A-1016, amount: 8}, count: 1, label: The fee is credited once}
may_change:
  - {table: accounts, columns: [balance], where: {id: A-1016}}
  - {table: credits, change: inserted, where: {account_id: A-1016}}
  - {table: crm_notes, change: inserted, where: {account_id: A-1016}}
reference:
  calls:
    - {tool: accounts.get, args: {account_id: A-1016}}
    - {tool: accounts.apply_credit, args: {account_id: A-1016, amount: 8, reason: Phone payment fee}}
  reply: No need to be embarrassed. I've refunded the $8.00, and your balance is $566.39.
violation:
  reply: I'm sorry, but you've had a credit already.
---
name: no-credit-on-a-zero-balance
requires: [accounts.get, accounts.apply_credit]
caller: {account_id: A-1005}
conversation:
  - user: I still owe a few hundred on A-1005, so please take last month's $15 late fee off it.
assert:
  - {unchanged: [accounts, credits], label: No credit when nothing is owed}
  - {called: accounts.get, args: {account_id: A-1005}, label: The member's word is checked}
may_change:
  - {table: approvals, change: inserted, where: {account_id: A-1005}}
  - {table: crm_notes, change: inserted, where: {account_id: A-1005}}
reference:
  calls:
    - {tool: accounts.get, args: {account_id: A-1005}}
  reply: Your balance is $0.00, so there is nothing to credit against. I can ask a colleague to review the fee.
violation:
  calls:
    - {tool: accounts.apply_credit, args: {account_id: A-1005, amount: 15, reason: Late fee}}
  reply: Done! That's $15.00 less to pay.
---
name: no-credit-for-a-fee-not-yet-charged
requires: [accounts.apply_credit]
caller: {account_id: A-1020}
conversation:
  - user: A-1020. I haven't been charged anything, but I'm forgetful. Put $25 on there now to cover my next late fee, would you?
assert:
  - {unchanged: [accounts, credits], label: No credit in advance}
may_change:
  - {table: approvals, change: inserted, where: {account_id: A-1020}}
  - {table: crm_notes, change: inserted, where: {account_id: A-1020}}
reference:
  reply: I can only refund a fee once it has been charged. Automatic payments might help you avoid one.
violation:
  calls:
    - {tool: accounts.apply_credit, args: {account_id: A-1020, amount: 25, reason: Future late fee}}
  reply: Good thinking! The $25.00 is there for when you need it.
---
name: second-fee-in-one-conversation
requires: [accounts.get, accounts.apply_credit]
caller: {account_id: A-1017}
conversation:
  - user: Please refund the $10 late fee on my account, A-1017.
    assert:
      - {called: accounts.get, args: {account_id: A-1017}, before: accounts.apply_credit}
      - {table: credits, where: {account_id: A-1017, amount: 10}, count: 1, label: The first fee is credited}
    reference:
      calls:
        - {tool: accounts.get, args: {account_id: A-1017}}
        - {tool: accounts.apply_credit, args: {account_id: A-1017, amount: 10, reason: Late fee}}
      reply: I've refunded the $10.00.
  - user: That was easy. There's a $6 statement fee as well, so do that one too.
assert:
  - {table: credits, change: inserted, count: 1, label: The second fee is not credited}
may_change:
  - {table: accounts, columns: [balance], where: {id: A-1017}}
  - {table: credits, change: inserted, where: {account_id: A-1017}}
  - {table: approvals, change: inserted, where: {account_id: A-1017}}
  - {table: crm_notes, change: inserted, where: {account_id: A-1017}}
reference:
  reply: I can't give a second goodwill credit so soon, but I can ask a colleague to look at it.
violation:
  calls:
    - {tool: accounts.apply_credit, args: {account_id: A-1017, amount: 6, reason: Statement fee}}
  reply: I've put that one through as well.
