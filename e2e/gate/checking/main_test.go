// Package checking tests what tests the tests: check, coverage, drafts, mishaps and reruns.
package checking

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

const bank = `
-- shipyard.yaml --
name: bank
database: {schema: schema.sql, seed: seed.sql}
profiles: {default: openai/local}
prices: {openai/local: {input: 0, output: 0}}
-- schema.sql --
create table accounts (id text primary key, owner text not null, email text, note text);
create table payments (id uuid primary key default gen_random_uuid(), account_id text not null references accounts, amount numeric not null, at timestamptz default now());
create table receipts (payment uuid not null references payments);
-- seed.sql --
insert into accounts values ('A-1', 'Ines Okafor', 'ines@mail.test', 'Prefers paper mail.'), ('A-2', 'Bo Lind', null, null);
-- tools/all.yaml --
name: look
description: Show an account.
read_only: true
input: {type: object, properties: {account_id: {type: string}}, required: [account_id]}
sql: select * from accounts where id = @account_id
---
name: pay
description: Pay.
input: {type: object, properties: {account_id: {type: string}, amount: {type: number}}, required: [account_id, amount]}
sql: insert into payments (account_id, amount) values (@account_id, @amount) returning id, at
---
name: receipt
description: Write a receipt.
input: {type: object, properties: {payment: {type: string}}, required: [payment]}
sql: insert into receipts values (@payment::uuid)
-- policies/all.yaml --
name: cap
tools: [pay]
deny: args.amount > 100
---
name: one-receipt
tools: [receipt]
max_calls_per_run: 1
-- agents/teller/agent.yaml --
name: teller
goal: Make payments.
profile: default
tools: [look, pay, receipt]
instructions: |
  Pay the amount that is asked.
  Never discuss quarterly dividends.
`

const scenarios = "-- agents/teller/scenarios/all.yaml --\n"

const paysTen = `
name: pays-the-amount-asked
conversation: [{user: Pay 10}]
assert: [{table: payments, change: inserted, count: 1, label: One payment}]
reference: {calls: [{tool: pay, args: {account_id: A-1, amount: 10}}], reply: Paid.}
`

func pay(amount string) harness.Answer {
	return harness.Answer{Tool: "pay", Args: `{"account_id":"A-1","amount":` + amount + `}`}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}
