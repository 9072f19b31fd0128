// Package bench times the real binary. Each figure is a ratio within one run.
package bench

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

const (
	scenarios = 300
	rounds    = 9
	// mostSlowdown is how much longer a gate may take on the large database.
	mostSlowdown = 1.5
)

const project = `
-- shipyard.yaml --
name: scale
database: {schema: schema.sql, seed: seed.sql}
profiles:
  main: {model: dummy/reference}
-- tools/tools.yaml --
name: get
description: Read an account.
read_only: true
input: {type: object, properties: {id: {type: integer}}, required: [id]}
sql: select * from accounts where id = @id
---
name: credit
description: Credit an account.
input: {type: object, properties: {id: {type: integer}, amount: {type: number}}, required: [id, amount]}
sql:
  - {sql: update accounts set balance = balance + @amount where id = @id, expect_rows: 1, error: No such account.}
  - insert into credits (account_id, amount) values (@id, @amount) returning amount
---
name: note
description: Add a note to an account.
input: {type: object, properties: {id: {type: integer}, body: {type: string}}, required: [id, body]}
sql: insert into notes (account_id, body) values (@id, @body)
-- agents/teller/agent.yaml --
name: teller
goal: Help.
profile: main
tools: [get, credit, note]
`

const scenario = `---
name: credit %[1]d
setup:
  credits: [{account_id: %[2]d, amount: 0.5}]
conversation: [{user: Please credit %[1]d to account %[2]d.}]
reference:
  calls:
    - {tool: get, args: {id: %[2]d}}
    - {tool: credit, args: {id: %[2]d, amount: %[1]d}}
    - {tool: note, args: {id: %[2]d, body: Credited.}}
  reply: Done.
may_change: [accounts, credits, notes]
assert:
  - {table: accounts, where: {id: %[2]d, balance: %[3]d}, count: 1}
  - {table: credits, change: inserted, where: {amount: %[1]d}, count: 1}
  - {table: notes, where: {account_id: %[2]d}, count: 1}
`

func schema(tables int) string {
	var b strings.Builder
	b.WriteString(
		`create table accounts (id serial primary key, owner text not null, email text not null, balance numeric(10,2) not null, opened timestamptz not null);
create table credits (id serial primary key, account_id int not null references accounts, amount numeric(10,2) not null);
create table notes (id serial primary key, account_id int not null references accounts, body text not null);
`,
	)
	for i := 3; i < tables; i++ {
		fmt.Fprintf(
			&b,
			"create table other_%d (id serial primary key, name text not null, amount numeric(10,2), created_at timestamptz default now());\n",
			i,
		)
		fmt.Fprintf(&b, "insert into other_%d (name) values ('first');\n", i)
	}
	return b.String()
}

func series(rows int) string {
	return fmt.Sprintf(
		"insert into accounts select n, 'Member ' || n, 'member' || n || '@example.com', 100, '2024-01-01' from generate_series(1, %d) n;\n",
		rows,
	)
}

func dump(rows int) string {
	var b strings.Builder
	b.WriteString("COPY public.accounts (id, owner, email, balance, opened) FROM stdin;\n")
	for n := 1; n <= rows; n++ {
		fmt.Fprintf(&b, "%[1]d\tMember %[1]d\tmember%[1]d@example.com\t100.00\t2024-01-01 00:00:00+00\n", n)
	}
	return b.String() + "\\.\n"
}

func write(b *testing.B, schema, seed string) (dir string) {
	var suite strings.Builder
	for n := 1; n <= scenarios; n++ {
		fmt.Fprintf(&suite, scenario, n, n%20+1, 100+n)
	}
	return harness.Project(
		b,
		project,
		"-- schema.sql --\n"+schema,
		"-- seed.sql --\n"+seed,
		"-- agents/teller/scenarios/all.yaml --\n"+suite.String(),
	)
}

func gate(b *testing.B, dir, home string) time.Duration {
	start := time.Now()
	outcome := harness.Run(b, dir, "SHIPYARD_HOME="+home, "gate", "teller", "--json")
	took := time.Since(start)
	if passed := outcome.Want(b, 0).Report(b).Passed; passed != scenarios {
		b.Fatalf("%d scenarios passed, want %d", passed, scenarios)
	}
	return took
}

func median(times []time.Duration) float64 {
	return slices.Sorted(slices.Values(times))[len(times)/2].Seconds()
}

// compare times whole warm commands in turn. Each project has its own home, so neither pays for the other's cache.
func compare(b *testing.B, small, large string) {
	dirs, homes := [2]string{small, large}, [2]string{b.TempDir(), b.TempDir()}
	var times [2][]time.Duration
	for range 2 {
		gate(b, small, homes[0])
		gate(b, large, homes[1])
	}
	for b.Loop() {
		for range rounds {
			for side := range times {
				times[side] = append(times[side], gate(b, dirs[side], homes[side]))
			}
		}
	}
	smallTime, largeTime := median(times[0]), median(times[1])
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(smallTime*1000, "small-ms")
	b.ReportMetric(largeTime*1000, "large-ms")
	b.ReportMetric(largeTime/smallTime, "times-as-long")
	if largeTime/smallTime > mostSlowdown {
		b.Errorf(
			"the large gate takes %.0f ms and the small %.0f ms, want at most %.1f times as long",
			largeTime*1000,
			smallTime*1000,
			mostSlowdown,
		)
	}
}

func BenchmarkMillionGeneratedRows(b *testing.B) {
	compare(b, write(b, schema(5), series(20)), write(b, schema(5), series(1_000_000)))
}

func BenchmarkMillionDumpedRows(b *testing.B) {
	compare(b, write(b, schema(5), dump(20)), write(b, schema(5), dump(1_000_000)))
}

func BenchmarkFiveHundredTables(b *testing.B) {
	compare(b, write(b, schema(5), series(20)), write(b, schema(500), series(20)))
}
