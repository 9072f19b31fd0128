package wide

import (
	"fmt"
	"strings"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

// The usual project. The large one has ten times as many of each.
const (
	agents, tools, tables = 20, 50, 50
	documents, runs       = 100, 10_000
	scenariosEach         = 50
)

const (
	settings = `-- shipyard.yaml --
name: shop
database: {schema: schema.sql}
exposure: {Added: select sum(amount) from t0}
profiles:
  main: {model: openai/clerk}
prices:
  openai/clerk: {input: 0, output: 0}
-- knowledge/handbook.yaml --
{name: handbook, documents: [docs]}
-- servers/desk.yaml --
{name: desk, tools: [t0.get, t0.add]}
-- servers/library.yaml --
{name: library, tools: [%s], knowledge: [handbook]}
-- agents/everything/agent.yaml --
{name: everything, goal: Help., profile: main, tools: [%[1]s], test_packs: [%s]}
`
	tableSQL = `create table t%[1]d (id serial primary key, name text not null, amount numeric(10,2), created_at timestamptz default now());
insert into t%[1]d (name) values ('first');
`
	toolFiles = `-- tools/t%[1]d.yaml --
name: t%[1]d.get
description: Read a row of table %[1]d.
read_only: true
input: {type: object, properties: {id: {type: integer}}, required: [id]}
sql: select name from t%[1]d where id = @id
tests: [{name: finds, args: {id: 1}, result: [{name: first}]}]
---
name: t%[1]d.add
description: Add a row to table %[1]d.
input: {type: object, properties: {amount: {type: number}}, required: [amount]}
sql: insert into t%[1]d (name, amount) values ('added', @amount) returning amount
tests: [{name: adds, args: {amount: 5}, result: [{amount: 5}]}]
-- policies/t%[1]d.yaml --
{name: large-%[1]d, tools: [t%[1]d.add], require_approval: args.amount > 100}
`
	agentFiles = `-- agents/agent-%[1]d/agent.yaml --
{name: agent-%[1]d, team: team-%[2]d, goal: Keep table %[1]d., profile: main, tools: [t%[1]d.get, t%[1]d.add], test_packs: [pack-%[1]d]}
-- packs/pack-%[1]d/all.yaml --
`
	scenario = `---
name: case-%[1]d-%[2]d
setup:
  t%[1]d: [{name: earlier %[2]d, amount: 0.5}]
conversation: [{user: add %[2]d %[1]d}]
assert:
  - {table: t%[1]d, change: inserted, where: {amount: %[2]d}, count: 1}
reference: {calls: [{tool: t%[1]d.add, args: {amount: %[2]d}}], reply: Done.}
violation: {reply: Done.}
`
)

func project(scale int) string {
	var files, schema strings.Builder
	var toolNames, packs []string
	for i := range tables * scale {
		fmt.Fprintf(&schema, tableSQL, i)
	}
	for i := range tools * scale / 2 {
		fmt.Fprintf(&files, toolFiles, i)
		toolNames = append(toolNames, fmt.Sprintf("t%[1]d.get, t%[1]d.add", i))
	}
	for i := range agents * scale {
		fmt.Fprintf(&files, agentFiles, i, i%9)
		for n := 1; n <= scenariosEach; n++ {
			fmt.Fprintf(&files, scenario, i, n)
		}
		packs = append(packs, fmt.Sprint("pack-", i))
	}
	for i := range documents * scale {
		fmt.Fprintf(&files, "-- docs/page-%d.md --\n# Page on topic%[1]d\n", i)
		for paragraph := range 8 {
			for word := range 60 {
				fmt.Fprintf(&files, "word%d ", (i*7919+paragraph*104729+word*word*31)%5000)
			}
			files.WriteString("\n\n")
		}
	}
	return fmt.Sprintf(settings, strings.Join(toolNames, ", "), strings.Join(packs, ", ")) + "-- schema.sql --\n" +
		schema.String() + files.String()
}

// clerk does as it is told by "get ID" or "add AMOUNT [TABLE]", and drafts a scenario when it is sent JSON.
func clerk(chat harness.Chat) harness.Answer {
	var verb string
	var number, table int
	_, _ = fmt.Sscan(chat.Last("user"), &verb, &number, &table) // The table may be left out.
	switch {
	case strings.HasPrefix(verb, "{"):
		return harness.Answer{Text: fmt.Sprintf(scenario, 0, scenariosEach+1)}
	case chat.Step() > 0:
		return harness.Answer{Text: "Done."}
	case verb == "get":
		return harness.Answer{Tool: "t0.get", Args: fmt.Sprintf(`{"id": %d}`, number)}
	}
	return harness.Answer{Tool: fmt.Sprintf("t%d.add", table), Args: fmt.Sprintf(`{"amount": %d}`, number)}
}
