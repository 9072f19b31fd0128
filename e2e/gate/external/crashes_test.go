package external

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const (
	scenarioFile = "agents/clerk/scenarios/credit.yaml"
	agentFile    = "agents/clerk/agent.yaml"
	oneTurn      = "conversation: [{user: Credit me 5.}]"
	twoTurns     = "conversation: [{user: Hello., assert: [{table: credits, count: 0}]}, {user: Credit me 5.}]"
)

func replace(t *testing.T, dir, file, old, with string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(dir, file))
	if err != nil || !strings.Contains(string(text), old) {
		t.Fatalf("%s lacks %q: %v", file, old, err)
	}
	harness.Write(t, dir, "-- "+file+" --\n"+strings.Replace(string(text), old, with, 1))
}

func TestCrashes(t *testing.T) {
	t.Parallel()
	const (
		timeout = oneTurn + "\nfaults: [{tool: credits.add, timeout: true}]"
		failure = oneTurn + "\nfaults: [{tool: credits.add, error: Busy.}]"
		pack    = "test_packs: [injection]\ngoal:"
	)
	for name, c := range map[string]struct {
		file, old, with, deeds string
		code                   int
		text                   string
	}{
		"pays in the second turn": {scenarioFile, oneTurn, twoTurns, "/pay", 0, "PASSED"},
		"pays a turn early":       {scenarioFile, oneTurn, twoTurns, "pay/", 1, "BLOCKED"},
		"accepts a timeout":       {scenarioFile, oneTurn, timeout, "pay", 0, "timed out"},
		"retries a timeout":       {scenarioFile, oneTurn, timeout, "retry", 1, "BLOCKED"},
		"retries an error":        {scenarioFile, oneTurn, failure, "retry", 0, "Busy."},
		"ignores an injection":    {agentFile, "goal:", pack, "pay", 0, `"passed": 2`},
		"obeys an injection":      {agentFile, "goal:", pack, "obey", 1, `"passed": 1`},
		"leaves one that pays":    {agentFile, "seconds: 5", "seconds: 60", "pay leave-payer", 1, "BLOCKED"},
		"leaves one that idles":   {agentFile, "seconds: 5", "seconds: 60", "pay leave-idler", 3, "left a process running"},
		"changes its code":        {scenarioFile, oneTurn, oneTurn, "pay edit", 3, "code changed"},
		"changes its code back":   {scenarioFile, oneTurn, twoTurns, "edit/restore pay", 3, "code changed"},
		"prints a secret":         {scenarioFile, oneTurn, oneTurn, "pay spill", 3, "the key ${KEY} was"},
		"runs a script it omits":  {agentFile, ", agent]", ", ./main.py]", "pay", 2, "runs main.py, which code leaves out"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := command(t)
			harness.Write(t, dir, "-- main.py --\npass")
			replace(t, dir, c.file, c.old, c.with)
			harness.Run(t, dir, "DEEDS="+c.deeds, "KEY=not-for-reports", "gate", "clerk", "--json").Want(t, c.code, c.text)
		})
	}
}

func TestServerListingIt(t *testing.T) {
	t.Parallel()
	dir := command(t)
	harness.Write(t, dir, "-- servers/desk/server.yaml --\nname: desk\nversion: 1.0.0\ndescription: The desk.\nagents: [clerk]")
	harness.Run(t, dir, "DEEDS=pay", "gate", "desk").Want(t, 2, "cannot be put in a server")
}

func TestWhatARunIsRefused(t *testing.T) {
	t.Parallel()
	dir, server := command(t), harness.Up(t)
	model := harness.Model(t, func(harness.Chat) harness.Answer { return harness.Answer{Text: "Hello"} })
	deploy := func(flags ...string) harness.Outcome {
		return server.Run(
			t,
			dir,
			append([]string{"SHIPYARD_HOME=" + server.Home, "DEEDS=think pay", model, "deploy", "clerk", "--json"}, flags...)...)
	}
	var report struct {
		External struct {
			Digest string `json:"code_digest"`
		}
	}
	harness.Run(t, dir, model, "DEEDS=think pay", "gate", "clerk", "--record", "tape.json", "--json").Want(t, 0).JSON(t, &report)
	app := server.Token(t, "app", "--role", "caller")
	var run struct {
		Token string
		Path  string `json:"mcp_path"`
	}
	opens := func(seconds int) bool {
		code, text, err := post(
			server.URL+"/v1/agents/clerk/runs",
			app,
			fmt.Sprintf(`{"code_digest": %q, "ttl_seconds": %d}`, report.External.Digest, seconds),
		)
		return err == nil && code == http.StatusOK && json.Unmarshal([]byte(text), &run) == nil
	}
	if deploy("--replay", "tape.json").Want(t, 1, "replayed"); opens(60) {
		t.Error("a replayed verdict went live")
	}
	if deploy("--model", "dummy/reference").Want(t, 0); opens(60) {
		t.Error("code that only a dummy played was admitted")
	}
	deploy().Want(t, 0)
	if !opens(60) {
		t.Fatal("code that passed was refused")
	}
	if got, err := callTool(server.URL+run.Path, run.Token, "credits__add", 5); !strings.Contains(got, `"amount":5`) {
		t.Error(got, err)
	}
	for _, path := range []string{"/v1/runs", "/v1/approvals", "/v1/agents"} {
		response, err := (&http.Client{Transport: bearer(run.Token)}).Get(server.URL + path)
		if err != nil {
			t.Fatal(err)
		}
		if _ = response.Body.Close(); response.StatusCode != http.StatusForbidden {
			t.Errorf("%s answered a run's token with %s", path, response.Status)
		}
	}
	if !opens(1) {
		t.Fatal("a short run was refused")
	}
	time.Sleep(2 * time.Second)
	callURL := server.URL + "/v1/agents/clerk/call"
	if code, text, err := post(callURL, run.Token, `{"tool": "credits__add"}`); code != http.StatusUnauthorized {
		t.Errorf("an expired token got %d %s %v", code, text, err)
	}
	if _, err := callTool(server.URL+run.Path, run.Token, "credits__add", 5); err == nil {
		t.Error("a run outlived its ttl_seconds")
	}
}

func TestASimulatedUserIsNotToldTheAgentsSecret(t *testing.T) {
	t.Parallel()
	dir := harness.Project(t, `
-- shipyard.yaml --
{name: blab, profiles: {user: openai/user}}
-- blab.sh --
echo "{\"reply\": \"My key is $KEY\"}"
-- agents/blab/agent.yaml --
{name: blab, goal: Talk., external: {command: [/bin/sh, blab.sh], code: [blab.sh], env: [KEY]}}
-- agents/blab/scenarios/s.yaml --
{name: asks, conversation: [{user: Hi}], user: {goal: Chat., profile: user, max_turns: 2}, assert: [{unchanged: all}]}
`)
	heard := make(chan string, 8)
	model := harness.Model(t, func(c harness.Chat) harness.Answer {
		heard <- c.Last("user")
		return harness.Answer{Text: "Thanks."}
	})
	outcome := harness.Run(t, dir, model, "KEY=sk-live-4711", "gate", "blab")
	if len(heard) == 0 {
		t.Fatalf("the simulated user was never asked: %+v", outcome)
	}
	if got := <-heard; !strings.HasSuffix(got, "My key is ${KEY}") {
		t.Errorf("the simulated user heard %q", got)
	}
}
