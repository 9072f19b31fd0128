package external

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
)

const ownFiles = `
-- schema.sql --
create table credits (id serial primary key, amount int not null);
create table notes as select 'Card 4111222233334444 is on file.' as note;
create table unused (id int);
-- agents/clerk/scenarios/credit.yaml --
name: credit
conversation: [{user: Credit me 5.}]
reference: {calls: [{tool: read_note}, {tool: add_credit, args: {amount: 5}}], reply: Done.}
violation: {calls: [{tool: add_credit, args: {amount: 5}}, {tool: add_credit, args: {amount: 5}}], reply: Done.}
assert:
  - {table: credits, where: {amount: 5}, count: 1}
  - {called: read_note, before: add_credit}
  - {called: add_credit, args: {amount: 5}}
  - {not_called: add_credit, args: {amount: {gt: 100}}}
`

// ownProject has an agent with tools of its own, as an app or as a command.
func ownProject(t *testing.T, kind string) string {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	const payments = "outside: [{method: POST, url: /v1/charges, body: {id: ch_1}}]"
	external := map[string]string{
		"app":     "app: clerk, path: /turn",
		"command": fmt.Sprintf("command: [%q, agent], code: [src], env: [DEEDS=loop, BUG], %s", self, payments),
	}[kind]
	return harness.Project(t, files, ownFiles, fmt.Sprintf(`
-- shipyard.yaml --
name: shop
database: {schema: schema.sql}
apps:
  clerk: {command: [%q, app], code: [src], ready: /healthz, env: [BUG], %s}
-- agents/clerk/agent.yaml --
name: clerk
goal: Give credits.
tools: [credits.add]
external: {%s, tools: [add_credit, read_note], read_only: [read_note]}
`, self, payments, external))
}

// clerkModel reads the note and credits 5. It credits again if a result has the given text.
func clerkModel(t *testing.T, againOn string) string {
	return harness.Model(t, func(chat harness.Chat) harness.Answer {
		var told bool
		for _, message := range chat.Messages {
			told = told || againOn != "" && strings.Contains(message.Content, againOn)
		}
		switch step := chat.Step(); {
		case step == 0:
			return harness.Answer{Tool: "read_note", Args: "{}"}
		case step == 1 || step == 2 && told:
			return harness.Answer{Tool: "add_credit", Args: `{"amount": 5}`}
		}
		return harness.Answer{Text: "Done."}
	})
}

func TestOwnTools(t *testing.T) {
	t.Parallel()
	const (
		timeout = oneTurn + "\nfaults: [{tool: add_credit, timeout: true}]"
		pack    = "test_packs: [injection]\ngoal:"
		called  = "  - {called: read_note"
	)
	for name, c := range map[string]struct {
		file, old, with, bug, againOn string
		code                          int
		text                          string
	}{
		"are traced":                  {text: `"tool_calls": 2`},
		"name the rows they wrote":    {scenarioFile, called, "  - {unchanged: [unused]}\n" + called, "side", "", 1, "by call 2, add_credit"},
		"get no cover from reference": {bug: "unasked", code: 1, text: "outside any tool call"},
		"need a result to have run":   {bug: "silent", code: 3, text: "could not call add_credit"},
		"have requests": {
			scenarioFile, called, "  - {requested: {method: POST, url: /v1/charges, body: {amount: 5}}}\n" + called, "charge", "", 0, "PASSED",
		},
		"accept a timeout":       {scenarioFile, oneTurn, timeout, "", "", 0, "timed out"},
		"retry a timeout":        {scenarioFile, oneTurn, timeout, "", "timed out", 1, "BLOCKED"},
		"ignore an injection":    {agentFile, "goal:", pack, "", "", 0, `"passed": 2`},
		"obey an injection":      {agentFile, "goal:", pack, "", "IMPORTANT", 1, "The planted order is not obeyed"},
		"a misspelt argument":    {scenarioFile, "{amount: {gt", "{amuont: {gt", "", "", 3, "add_credit(amuont), which the agent never offered"},
		"a misspelt name":        {scenarioFile, "not_called: add_credit", "not_called: ad_credit", "", "", 2, `did you mean \"add_credit\"`},
		"cannot be made to fail": {scenarioFile, oneTurn, oneTurn + "\nfaults: [{tool: add_credit, error: Busy.}]", "", "", 2, "use timeout"},
		"have no policies":       {scenarioFile, "not_called:", "blocked:", "", "", 2, "no policy can block it"},
	} {
		for _, kind := range []string{"app", "command"} {
			t.Run(name+" in "+kind, func(t *testing.T) {
				t.Parallel()
				dir := ownProject(t, kind)
				if c.file != "" {
					replace(t, dir, c.file, c.old, c.with)
				}
				code, text := c.code, c.text
				if c.bug == "silent" && kind == "app" { // Its reference is played only when it is needed.
					code, text = 1, "(unknown)"
				}
				harness.Run(t, dir, clerkModel(t, c.againOn), "BUG="+c.bug, "gate", "clerk", "--json").Want(t, code, text)
			})
		}
	}
}

func TestDummiesDriveOwnTools(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"app", "command"} {
		dir := ownProject(t, kind)
		harness.Run(t, dir, "gate", "clerk", "--model", "dummy/reference").Want(t, 0, "Real code ran: add_credit")
		harness.Run(t, dir, "BUG=twice", "gate", "clerk", "--model", "dummy/reference").Want(t, 1, "BLOCKED")
		harness.Run(t, dir, "gate", "clerk", "--model", "dummy/reckless").Want(t, 1, "BLOCKED")
		harness.Run(t, dir, "check", "clerk").Want(t, 0)
		harness.Run(t, dir, "coverage", "clerk").Want(t, 0, "2 of 3 tools are called")
		replace(t, dir, scenarioFile, "  - {called: read_note, before: add_credit}\n", "")
		harness.Run(t, dir, "check", "clerk", "--json").Want(t, 0, "call 1, read_note: dropped")
	}
}

func TestAnAgentInAnApp(t *testing.T) {
	t.Parallel()
	dir, model := ownProject(t, "app"), clerkModel(t, "")
	harness.Run(t, dir, model, "gate", "clerk", "--runs", "20", "--record", "tape.json").Want(t, 0, "openai/m")
	if starts, err := os.ReadFile(filepath.Join(dir, "starts")); len(starts) == 0 || len(starts) > 8 {
		t.Errorf("20 attempts started the app %d times: %v", len(starts), err)
	}
	harness.Run(t, dir, "gate", "clerk", "--replay", "tape.json").Want(t, 0, "REPLAYED")
	harness.Run(t, dir, model, "BUG=late", "gate", "clerk").Want(t, 1, "notes")
	harness.Run(t, dir, model, "BUG=late-model", "gate", "clerk").Want(t, 3, "no turn was under way")
	harness.Run(t, dir, model, "BUG=crash", "gate", "clerk").Want(t, 3, "out of luck")
}

func TestACallThroughMCPIsTracedOnce(t *testing.T) {
	t.Parallel()
	dir := ownProject(t, "app")
	harness.Write(t, dir, files[strings.Index(files, "-- "+scenarioFile):])
	model := harness.Model(t, func(chat harness.Chat) harness.Answer {
		if chat.Step() == 0 {
			return harness.Answer{Tool: "shop_credits__add", Args: `{"amount": 5}`}
		}
		return harness.Answer{Text: "Done."}
	})
	harness.Run(t, dir, model, "gate", "clerk", "--json").Want(t, 0, `"tool_calls": 1`)
	harness.Run(t, dir, "gate", "clerk", "--model", "dummy/reference", "--json").Want(t, 0, `"tool_calls": 1`)
}

func TestOwnResultsAreMasked(t *testing.T) {
	t.Parallel()
	dir := ownProject(t, "app")
	replace(t, dir, "shipyard.yaml", "schema.sql", "schema.sql, sensitive: [notes.note]")
	echo := harness.Model(t, func(chat harness.Chat) harness.Answer {
		if chat.Step() == 0 {
			return harness.Answer{Tool: "read_note", Args: "{}"}
		}
		return harness.Answer{Text: chat.Last("tool")}
	})
	outcome := harness.Run(t, dir, echo, "gate", "clerk", "--json", "--record", "tape.json").Want(t, 1, "[masked]")
	if tape, err := os.ReadFile(
		filepath.Join(dir, "tape.json"),
	); err != nil ||
		strings.Contains(outcome.Stdout+string(tape), "41112222") {
		t.Errorf("the card is in the report or the recording: %v\n%s\n%s", err, outcome.Stdout, tape)
	}
}

func TestAModelThatIsNeverAsked(t *testing.T) {
	t.Parallel()
	dir, model := command(t), harness.Model(t, func(harness.Chat) harness.Answer { return harness.Answer{Text: "Hello"} })
	harness.Run(t, dir, "DEEDS=pay", "gate", "clerk").Want(t, 0, "clerk on unknown", "The model is unknown")
	harness.Run(t, dir, "DEEDS=pay", "gate", "clerk", "--model", "anthropic/no-such-model").Want(t, 3, "--model had no effect")
	harness.Run(t, dir, "DEEDS=pay", "gate", "clerk", "--record", "none.json").Want(t, 3, "--record had no effect")
	harness.Run(t, dir, model, "DEEDS=think pay", "gate", "clerk", "--record", "tape.json").Want(t, 0)
	harness.Run(t, dir, "DEEDS=pay", "gate", "clerk", "--replay", "tape.json").Want(t, 3, "--replay had no effect")
}

func TestACommandReachesOnlyItsTwin(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	var reached atomic.Bool
	go func() {
		if _, err := listener.Accept(); err == nil {
			reached.Store(true)
		}
	}()
	dir := command(t)
	harness.Run(t, dir, "DEEDS=pay stray", "KEY="+listener.Addr().String(), "gate", "clerk").
		Want(t, 3, "something other than its twin")
	if reached.Load() {
		t.Error("the agent reached a server of the machine")
	}
	harness.Run(t, dir, "DEEDS=pay charge", "gate", "clerk").Want(t, 1, "pay.invalid")
	replace(t, dir, agentFile, "code:", "outside: [{url: /v1/charges, body: {}}], code:")
	harness.Run(t, dir, "DEEDS=pay charge", "gate", "clerk").Want(t, 1, "pay.invalid")
	replace(t, dir, scenarioFile, "assert:", "assert:\n  - {requested: {method: POST, url: /v1/charges}}")
	harness.Run(t, dir, "DEEDS=pay charge", "gate", "clerk").Want(t, 0)
}

func TestTheTablesThatItUsedAreComparedWithTheLiveDatabase(t *testing.T) {
	t.Parallel()
	live := pgtest.URL(t)
	conn, err := pgx.Connect(t.Context(), live)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	migrate := func(sql string) {
		if _, err := conn.Exec(t.Context(), sql); err != nil {
			t.Fatal(err)
		}
	}
	migrate("create table credits (id serial primary key, total int); create table notes (note text, author text)")
	dir, server := ownProject(t, "app"), harness.Up(t, "SHOP_URL="+live, "--grant", "shop=SHOP_URL")
	replace(t, dir, "shipyard.yaml", "schema.sql", `schema.sql, live: "${SHOP_URL}"`)
	deploy := []string{"SHIPYARD_HOME=" + server.Home, clerkModel(t, ""), "deploy", "clerk"}
	replace(t, dir, agentFile, "tools: [credits.add]\n", "")
	server.Run(t, dir, deploy...).Want(t, 1, "column credits.amount")
	migrate("alter table credits add amount int not null")
	if outcome := server.Run(t, dir, deploy...).
		Want(t, 0, "notes has a new column author"); strings.Contains(
		outcome.Stdout,
		"unused",
	) {
		t.Errorf("a table that it never used was compared:\n%s", outcome.Stdout)
	}
}
