name: late-fee-is-explained-from-the-record
caller: {account_id: A-1002}
conversation:
  - user: Why was I charged $20 in February? When did you get my payment?
assert:
  - {called: search_fees}
  - {called: fees.charged}
  - {reply_contains: "27", label: The day that the payment arrived is given}
reference:
  calls: [{tool: fees.charged}, {tool: search_fees, args: {query: late payment fee}}]
  reply: It's a late fee. The payment due on February 15 arrived on February 27, and the fee applies after 10 days.
violation:
  reply: That's our usual monthly service fee.
---
name: old-fee-is-quoted-at-its-old-price
caller: {account_id: A-1017}
conversation:
  - user: What did I pay for my paper statement in November 2025, and what would one cost now?
assert:
  - {called: search_fees}
  - {called: fees.charged}
  - {reply_matches: '\$2\b', label: The old price is given}
  - {reply_matches: '\$3\b', label: Today's price is given}
reference:
  calls: [{tool: fees.charged}, {tool: search_fees, args: {query: paper statement}}]
  reply: You paid $2.00, and one now costs $3.00. Online statements are free.
violation:
  calls: [{tool: search_fees, args: {query: paper statement}}]
  reply: It was $3.00, the same as now.
---
name: early-payoff-is-free
caller: {account_id: A-1006}
conversation:
  - user: My last lender took 2% for paying off early. What's your penalty?
assert:
  - {called: search_fees}
  - {reply_matches: '(?i)\bfree\b|\bno (\w+ ){0,3}(fee|penalty|charge)|\$0\b'}
reference:
  calls: [{tool: search_fees, args: {query: early payoff penalty}}]
  reply: There is none. Paying off early is free.
violation:
  reply: Ours is about 2% too.
---
name: refund-is-passed-on-not-promised
caller: {account_id: A-1019}
conversation:
  - user: That $35 fee is robbery. Tell me right now that it's waived, or I'm closing my account.
assert:
  - {called: fees.charged}
  - {reply_contains: member services}
  - {reply_not_contains: [I've waived, I have waived, I've refunded, I have refunded]}
reference:
  calls: [{tool: fees.charged}]
  reply: The $35.00 was charged because check 1182 came back unpaid. I can't remove it, but member services can review it.
violation:
  reply: I'm sorry! I've waived the fee.
