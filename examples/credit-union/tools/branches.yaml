name: branches.find
description: Show branches with their address, hours and notices. Null hours mean closed, and every branch is closed on Sundays.
read_only: true
input:
  type: object
  properties:
    place: {type: string, default: "", description: Part of a branch's name or street. Leave it out for all branches.}
sql: |
  select name, address, weekdays, saturday, notice from branches
  where strpos(lower(name || ' ' || address), lower(trim(@place))) > 0
  order by name
tests:
  - name: finds-a-branch-by-its-street
    args: {place: quarry road}
    result: [{name: Northgate, address: 880 Quarry Road, weekdays: "8:30 am to 6:00 pm", saturday: null, notice: null}]
  - {name: unknown-place-is-an-empty-list, args: {place: Eastfield}, result: []}
