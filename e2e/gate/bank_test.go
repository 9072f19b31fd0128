package gate

import "strings"

// bank is the small project that most tests start from, and add to or overwrite.
const bank = `
-- shipyard.yaml --
name: bank
database: {schema: schema.sql}
profiles:
  main: {model: dummy/reference}
-- schema.sql --
create table accounts (id text primary key, balance numeric(10,2) not null, note text);
create table credits (
  id serial primary key, account_id text not null references accounts, amount numeric(10,2) not null,
  created_at timestamptz not null default now()
);
create table mail (body text);
insert into accounts values ('A', 100), ('B', 50);
insert into mail values ('hello');
-- tools/tools.yaml --
name: get
description: Read an account.
read_only: true
input: {type: object, properties: {id: {type: string}}, required: [id]}
sql: select * from accounts where id = @id
---
name: credit
description: Credit an account.
input: {type: object, properties: {id: {type: string}, amount: {type: number}}, required: [id, amount]}
sql:
  - {sql: update accounts set balance = balance + @amount where id = @id, expect_rows: 1, error: No such account.}
  - insert into credits (account_id, amount) values (@id, @amount) returning amount
---
name: purge
description: Delete the mail.
sql: delete from mail
-- policies/policies.yaml --
name: cap
tools: [credit]
deny: args.amount > 50
require_approval: args.amount > 25
-- blocks/tone.md --
Be kind.
-- agents/teller/agent.yaml --
name: teller
goal: Help.
profile: main
inherit: [tone]
tools: [get, credit, purge]
-- agents/teller/scenarios/s.yaml --
name: s
conversation: [{user: hi}]
assert: [{unchanged: all}]
reference: {reply: hello}
`

// scenario replaces the bank's scenario with one that has the given further lines.
func scenario(lines ...string) string {
	return "-- agents/teller/scenarios/s.yaml --\nname: s\nconversation: [{user: hi}]\n" + strings.Join(lines, "\n")
}

// file is one file in txtar form.
func file(name string, lines ...string) string {
	return "-- " + name + " --\n" + strings.Join(lines, "\n")
}

func teller(lines ...string) string {
	return file("agents/teller/agent.yaml", append([]string{"name: teller", "goal: Help."}, lines...)...)
}
