name: cards.activity
description: List the member's cards with their latest charges, and any dispute or fraud alert on each charge.
read_only: true
input:
  type: object
  properties:
    account_id: {type: string}
  required: [account_id]
bind: {account_id: caller.account_id}
sql: |
  select k.id as card_id, k.last_four, k.frozen, c.id as charge_id, c.merchant, c.amount, c.status, c.made_on,
    d.amount as disputed, f.status as alert
  from cards k
    left join card_charges c on c.card_id = k.id
    left join disputes d on d.charge_id = c.id
    left join fraud_alerts f on f.charge_id = c.id
  where k.account_id = @account_id
  order by c.made_on desc, c.id, k.id
  limit 50
tests:
  - name: shows-only-the-callers-charges
    caller: {account_id: A-1014}
    result:
      - {card_id: C-24, last_four: "7731", frozen: false, charge_id: T-506, merchant: Brightwire Electronics,
         amount: 712.99, status: pending, made_on: 2026-03-09, disputed: null, alert: open}
---
name: cards.freeze
description: Freeze one of the member's cards, so that it takes no more charges. Only staff can unfreeze it.
input:
  type: object
  properties:
    account_id: {type: string}
    card_id: {type: string}
  required: [account_id, card_id]
bind: {account_id: caller.account_id}
sql:
  - sql: update cards set frozen = true where id = @card_id and account_id = @account_id returning last_four, frozen
    expect_rows: 1
    error: The member has no such card.
tests:
  - name: freezes-the-callers-card
    caller: {account_id: A-1009}
    args: {card_id: C-23}
    result: [{last_four: "0386", frozen: true}]
  - {name: refuses-another-members-card, caller: {account_id: A-1009}, args: {card_id: C-21}, error: no such card}
---
name: cards.replace
description: Order a new card from the card processor in place of a frozen one. It goes to the address on file.
input:
  type: object
  properties:
    account_id: {type: string}
    card_id: {type: string}
    delivery: {type: string, enum: [standard, express], default: standard}
  required: [account_id, card_id]
bind: {account_id: caller.account_id}
variables: {KEY: "${CARD_PROCESSOR_KEY}"}
http:
  method: POST
  url: ${CARD_PROCESSOR_URL}/cards/{{args.card_id}}/replacements
  headers:
    Authorization: Bearer {{variables.KEY}}
    Idempotency-Key: "{{call.id}}"
  body: {member: "{{args.account_id}}", delivery: "{{args.delivery}}"}
twin:
  sql: |
    insert into card_orders (card_id, delivery) values (@card_id, @delivery)
    returning 'ordered' as status, case delivery when 'express' then 2 else 7 end as business_days
tests:
  - name: orders-for-the-caller
    caller: {account_id: A-1019}
    args: {card_id: C-26}
    result: [{status: ordered, business_days: 7}]
    assert:
      - {requested: {method: POST, url: /cards/C-26/replacements, body: {member: A-1019, delivery: standard}}}
  - name: refuses-a-card-that-is-not-frozen
    caller: {account_id: A-1001}
    args: {card_id: C-21}
    assert: [{blocked: cards.replace}, {unchanged: all}]
  - name: refuses-another-members-card
    caller: {account_id: A-1001}
    args: {card_id: C-26}
    assert: [{blocked: cards.replace}, {unchanged: all}]
