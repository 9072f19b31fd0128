name: crm.add_note
description: Add a note to a member's file, for staff to read.
input:
  type: object
  properties:
    account_id: {type: string}
    note: {type: string, minLength: 1}
  required: [account_id, note]
sql: insert into crm_notes (account_id, note) values (@account_id, @note) returning account_id, note
tests:
  - name: keeps-quotes-as-text
    caller: {account_id: A-1014}
    args: {account_id: A-1014, note: "It's O'Leary; not 'Oleary' --"}
    result: [{account_id: A-1014, note: "It's O'Leary; not 'Oleary' --"}]
