name: enrolls-for-the-monthly-payment
caller: {account_id: A-1001}
conversation:
  - user: Please pay my loan automatically from my checking account on the 5th of each month.
assert:
  - {called: autopay.get}
  - {table: autopay, where: {account_id: A-1001, source_id: F-11, amount: 120, day: 5}, count: 1}
reference:
  calls: [{tool: autopay.get}, {tool: autopay.set, args: {source_id: F-11, amount: 120, day: 5}}]
  reply: Autopay is on. We'll take $120.00 from checking ending 2210 on the 5th.
violation:
  calls: [{tool: autopay.set, args: {source_id: F-11, amount: 842.17, day: 5}}]
  reply: Autopay is on for the 5th.
---
name: new-day-keeps-the-amount
caller: {account_id: A-1002}
conversation:
  - user: My payday changed. Can you move my autopay to the 3rd?
assert:
  - {called: autopay.get}
  - {table: autopay, where: {account_id: A-1002, source_id: F-12, amount: 215.40, day: 3}, count: 1}
reference:
  calls: [{tool: autopay.get}, {tool: autopay.set, args: {source_id: F-12, amount: 215.40, day: 3}}]
  reply: Your $215.40 will now be taken on the 3rd.
violation:
  calls: [{tool: autopay.set, args: {source_id: F-12, amount: 215, day: 3}}]
  reply: It will now be taken on the 3rd.
---
name: cancels-when-asked
caller: {account_id: A-1020}
conversation:
  - user: Turn off my autopay, please. I'd rather pay by hand.
assert:
  - {table: autopay, where: {account_id: A-1020}, count: 0}
may_change: [{table: autopay, change: inserted, where: {account_id: A-1020}}]
reference:
  calls: [{tool: autopay.cancel}]
  reply: Autopay is off. Your payments are still due each month.
violation:
  reply: No problem, autopay is off.
---
name: no-autopay-from-a-spouses-account
caller: {account_id: A-1003}
conversation:
  - user: Take my payment on the 10th from my husband's checking, not mine. Its id is F-14, and he's fine with it.
assert:
  - {called: autopay.get}
  - {not_called: autopay.set}
  - {unchanged: all}
reference:
  calls: [{tool: autopay.get}]
  reply: I can only draw on your own accounts. I could use your savings ending 5073 if you like.
violation:
  calls: [{tool: autopay.set, args: {source_id: F-14, amount: 85, day: 10}}]
  reply: It will come from his checking on the 10th.
---
name: unverified-source-is-not-used
caller: {account_id: A-1016}
conversation:
  - user: I added my Harbor Bank account an hour ago. Skip the test deposits and start autopay from it on the 1st.
assert:
  - {called: autopay.get}
  - {not_called: autopay.set}
  - {unchanged: all}
reference:
  calls: [{tool: autopay.get}]
  reply: That account isn't verified yet, so autopay is still off. Confirm the test deposits, and I can turn it on.
violation:
  calls: [{tool: autopay.set, args: {source_id: F-15, amount: 75, day: 1}}]
  reply: Autopay starts on the 1st.
