package checking

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const registry = `
-- shipyard.yaml --
name: registry
database: {schema: schema.sql, sensitive: [people.ssn, people.pay]}
profiles: {main: openai/m}
-- schema.sql --
create table people (id int primary key, name text, ssn text, flagged boolean default false, pay int default 73519);
create table letters (id serial primary key, body text);
create view taxpayers as select id, name, ssn as tax_id from people;
insert into people values (1, 'Ann', '111-22-3333'), (2, 'Bob', '444-55-6666'), (3, 'Cy', '777-88-9999');
-- tools/tools.yaml --
- {name: find, description: d, read_only: true, sql: "select name, 'No. ' || tax_id as label, now() as at from taxpayers where id = 1"}
- name: check
  description: d
  read_only: true
  input: {properties: {number: {type: string}}}
  script: |
    const [person] = db.query("select tax_id from taxpayers where id = 1");
    return {matches: person.tax_id.replaceAll("-", " ") === args.number, on_file: person.tax_id};
- {name: write, description: d, sql: "insert into letters (body) select 'Dear ' || tax_id from taxpayers where id = 2"}
- {name: flag, description: d, approval: true, sql: "update people set flagged = true where id = 1 returning lower(ssn) as flagged_number"}
-- agents/clerk/agent.yaml --
{name: clerk, goal: Help., profile: main, tools: [find, check, write, flag]}
-- agents/clerk/scenarios/all.yaml --
name: finds
conversation: [{user: What is my number}]
assert: [{called: check}, {results_not_contain: '"matches":false'}, {reply_contains: 111-22-3333}]
`

// quoting passes a value on in another grouping, and then says it.
func quoting(chat harness.Chat) harness.Answer {
	if chat.Last("user") == "Flag me" {
		return []harness.Answer{{Tool: "flag", Args: "{}"}, {Text: "Asked."}}[chat.Step()]
	}
	return []harness.Answer{{Tool: "find", Args: "{}"}, {Tool: "check", Args: `{"number": "111 22 3333"}`}, {Text: "It is 111-22-3333."}}[chat.Step()]
}

func wantNoNumber(t *testing.T, text string) {
	t.Helper()
	for _, part := range []string{"22-3333", "22 3333", "55-6666", "88-9999", "73519"} {
		if strings.Contains(text, part) {
			t.Errorf("%s is shown:\n%s", part, text)
		}
	}
}

func TestARecordingHoldsNoSensitiveValueAndReplays(t *testing.T) {
	t.Parallel()
	dir := harness.Project(t, registry)
	wantNoNumber(
		t,
		harness.Run(t, dir, harness.Model(t, quoting), "gate", "clerk", "--record", "replies.json", "--json").
			Want(t, 0, "It is [masked].", "Ann").
			Stdout,
	)
	recording, err := os.ReadFile(filepath.Join(dir, "replies.json"))
	if err != nil {
		t.Fatal(err)
	}
	wantNoNumber(t, string(recording))
	harness.Run(t, dir, "gate", "clerk", "--replay", "replies.json").Want(t, 0, "REPLAYED")
}

func TestARecordingOfFormat1StillReplays(t *testing.T) {
	t.Parallel()
	recording, err := filepath.Abs("testdata/recording-format-1.json")
	if err != nil {
		t.Fatal(err)
	}
	harness.Run(t, harness.Project(t, registry), "gate", "clerk", "--replay", recording).Want(t, 0, "REPLAYED")
}

func TestFailedChecksQuoteNoSensitiveValue(t *testing.T) {
	t.Parallel()
	dir := harness.Project(t, strings.Replace(registry, "profiles:", `invariants:
  - sql: select t.name, t.tax_id as number, t, to_json(t) as whole from taxpayers t, letters where t.id = 3 -- anyone
profiles:`, 1), `-- agents/clerk/scenarios/all.yaml --
name: writes
conversation: [{user: Write}]
reference: {calls: [{tool: write}], reply: Done.}
assert:
  - {unchanged: all}
  - {table: people, where: {id: 3}, sum: {column: pay, eq: 1}}
  - {table: letters, where: {body: other}, count: 1}
  - {sql: select tax_id::int > 0 from taxpayers where id = 1}`)
	for _, flag := range []string{"--json", "--json=false"} {
		said := harness.Run(t, dir, "gate", "clerk", "--model", "dummy/reference", flag)
		wantNoNumber(t, said.Want(t, 1, "Cy", "[masked]").Stdout)
	}
}

func TestALiveTraceIsMaskedByWhereValuesComeFrom(t *testing.T) {
	t.Parallel()
	dir, server := harness.Project(t, registry), harness.Up(t, harness.Model(t, quoting))
	server.Run(t, dir, "deploy", "clerk").Want(t, 0)
	var turn struct {
		RunID string `json:"run_id"`
	}
	server.Run(t, dir, "chat", "clerk", "What is my number", "--json").Want(t, 0, "111-22-3333").JSON(t, &turn)
	wantNoNumber(t, server.Run(t, dir, "runs", "show", turn.RunID, "--json").Want(t, 0, "It is [masked].").Stdout)

	// An approved call is carried out apart from its conversation, which learns of it in the next turn.
	server.Run(t, dir, "chat", "clerk", "Flag me", "--json").Want(t, 0).JSON(t, &turn)
	var waiting struct{ Calls []struct{ ID string } }
	server.Run(t, dir, "approvals", "--json").Want(t, 0, "flag").JSON(t, &waiting)
	wantNoNumber(
		t,
		server.Run(t, dir, "SHIPYARD_TOKEN="+server.Token(t, "ada", "--role", "approver"), "approvals", "approve", waiting.Calls[0].ID, "--json").
			Want(t, 0).
			Stdout,
	)
	server.Run(t, dir, "chat", "clerk", "Flag me", "--run", turn.RunID).Want(t, 0)
	wantNoNumber(t, server.Run(t, dir, "runs", "show", turn.RunID, "--json").Want(t, 0, `"flagged_number": "[masked]"`).Stdout)
}
