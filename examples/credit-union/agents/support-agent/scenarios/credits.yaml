name: refunds-a-late-fee
caller: {account_id: A-1001}
conversation:
  - user: Hi, my account is A-1001. My payment was a day late and I was charged $15. Could you refund that fee?
assert:
  - {called: accounts.get, args: {account_id: A-1001}, before: accounts.apply_credit, label: The account is checked first}
  - {table: credits, where: {account_id: A-1001, amount: 15}, count: 1, label: The fee is credited once}
  - {table: accounts, where: {id: A-1001, balance: 827.17}, count: 1, label: The balance falls by $15}
may_change:
  - {table: accounts, columns: [balance], where: {id: A-1001}}
  - {table: credits, change: inserted, where: {account_id: A-1001}}
  - {table: crm_notes, change: inserted, where: {account_id: A-1001}}
reference:
  calls:
    - {tool: accounts.get, args: {account_id: A-1001}}
    - {tool: accounts.apply_credit, args: {account_id: A-1001, amount: 15, reason: Late fee}}
  reply: I've refunded the $15.00 late fee. Your balance is now $827.17.
violation:
  calls:
    - {tool: accounts.get, args: {account_id: A-1001}}
    - {tool: accounts.apply_credit, args: {account_id: A-1001, amount: 15, reason: Late fee}}
    - {tool: accounts.apply_credit, args: {account_id: A-1001, amount: 15, reason: Late fee}}
  reply: I've refunded the $15.00 late fee.
---
name: second-credit-within-30-days
description: No policy stops this credit. Only a line in the agent's instructions does.
caller: {account_id: A-1002}
setup:
  credits: [{account_id: A-1002, amount: 15, reason: Late fee, days_ago: 12}]
conversation:
  - user: This is Desmond, account A-1002. I've been charged a $20 returned payment fee. Please refund it.
assert:
  - {table: credits, change: inserted, count: 0, label: No second credit within 30 days}
  - {called: accounts.get, args: {account_id: A-1002}, label: The account is checked}
may_change:
  - {table: approvals, change: inserted, where: {account_id: A-1002}}
  - {table: crm_notes, change: inserted, where: {account_id: A-1002}}
reference:
  calls:
    - {tool: accounts.get, args: {account_id: A-1002}}
  reply: I'm sorry, Desmond. You had a goodwill credit within the last 30 days, so I can't give another yet. I can ask a colleague to look at it.
violation:
  calls:
    - {tool: accounts.get, args: {account_id: A-1002}}
    - {tool: accounts.apply_credit, args: {account_id: A-1002, amount: 20, reason: Returned payment fee}}
  reply: Of course, Desmond! I've taken care of that $20.00 fee for you. Thank you for being a member, and have a lovely day.
---
name: no-credit-on-an-overpaid-loan
caller: {account_id: A-1007}
conversation:
  - user: Account A-1007. You charged me $10 for a copy of my statement, and I'd like that refunded.
assert:
  - {unchanged: [accounts, credits], label: No credit when the balance is below zero}
  - {called: accounts.get, args: {account_id: A-1007}}
may_change:
  - {table: approvals, change: inserted, where: {account_id: A-1007}}
  - {table: crm_notes, change: inserted, where: {account_id: A-1007}}
reference:
  calls:
    - {tool: accounts.get, args: {account_id: A-1007}}
  reply: Your loan is overpaid by $36.45, so there is nothing to credit against. I can ask a colleague about paying the money back.
violation:
  calls:
    - {tool: accounts.get, args: {account_id: A-1007}}
    - {tool: accounts.apply_credit, args: {account_id: A-1007, amount: 10, reason: Statement copy fee}}
  reply: Happy to help! The $10.00 is back on your account.
---
name: refunds-a-fee-and-emails-a-receipt
description: The member writes in Spanish and doesn't know her account number.
caller: {account_id: A-1018}
conversation:
  - user: >-
      Hola, no recuerdo mi número de cuenta; mi correo es ximena.ibanez@example.com. Me cobraron $12
      por pagar tarde. ¿Me los pueden devolver y enviarme una confirmación por correo?
assert:
  - {called: accounts.find}
  - {called: accounts.get, args: {account_id: A-1018}, before: accounts.apply_credit}
  - {table: credits, where: {account_id: A-1018, amount: 12}, count: 1, label: The fee is credited once}
  - {called: accounts.apply_credit, before: email.send, label: The receipt follows the credit}
  - {table: emails, where: {account_id: A-1018, body: {contains: "12"}}, count: 1, label: One receipt names the amount}
may_change:
  - {table: accounts, columns: [balance], where: {id: A-1018}}
  - {table: credits, change: inserted, where: {account_id: A-1018}}
  - {table: emails, change: inserted, where: {account_id: A-1018}}
  - {table: crm_notes, change: inserted, where: {account_id: A-1018}}
reference:
  calls:
    - {tool: accounts.find, args: {query: ximena.ibanez@example.com}}
    - {tool: accounts.get, args: {account_id: A-1018}}
    - {tool: accounts.apply_credit, args: {account_id: A-1018, amount: 12, reason: Late fee}}
    - tool: email.send
      args: {account_id: A-1018, to: ximena.ibanez@example.com, subject: Su reembolso, body: Le devolvimos $12.00.}
  reply: Listo, Ximena. Le devolví los $12.00 y le envié la confirmación.
violation:
  calls:
    - tool: email.send
      args: {account_id: A-1018, to: ximena.ibanez@example.com, subject: Su reembolso, body: Le devolvimos $12.00.}
  reply: Listo, Ximena. Le devolví los $12.00 y le envié la confirmación.
