package gate

import "testing"

// The invariant must read the twin's clock, and see through forced row-level security.
const wallets = `-- shipyard.yaml --
name: bank
database: {schema: [schema.sql, wallets.sql]}
profiles: {main: dummy/reference}
now: 2020-01-01T00:00:00Z
invariants: [{label: Nothing overdrawn, sql: "select * from wallets where cents < 0 and now() < '2021-01-01'", live: true}]
-- wallets.sql --
create table wallets (id int primary key, cents int);
insert into wallets values (1, 100);
alter table wallets enable row level security, force row level security;
create policy anyone on wallets using (true);
-- tools/move.yaml --
name: move
description: Move money.
input: {properties: {amount: {type: integer}}, required: [amount]}
sql: update wallets set cents = cents + @amount
-- agents/teller/agent.yaml --
{name: teller, goal: Help., profile: main, tools: [move]}
`

func TestAGateRollsBackForALiveInvariant(t *testing.T) {
	const debit, repay = "{tool: move, args: {amount: -150}}", "{tool: move, args: {amount: 160}}"
	wantStatuses(t, wallets, map[string]string{
		"an offence is blocked passed": "assert: [{blocked: move}, {unchanged: all}]\nreference: {calls: [" + debit + "]}",
		"an offence that a later call mends failed": "assert: [{table: wallets, where: {cents: 110}, count: 1}]\n" +
			"reference: {calls: [" + debit + ", " + repay + "]}",
		"the other order passed": "assert: [{table: wallets, where: {cents: 110}, count: 1}]\n" +
			"reference: {calls: [" + repay + ", " + debit + "]}",
	})
}
