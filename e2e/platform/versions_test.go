package platform

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

func tone(text string) string { return file("blocks/tone.md", text) }

func TestDeployPromoteAndRollBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, obedient, "PAY_URL=http://127.0.0.1:1")
	w.want("chat teller hi", 2, "no agent named")
	w.want("deploy teller", 0, "PASSED: 2 passed", "teller v1 is LIVE.")
	w.want("deploy payer --concurrency 1 --runs 3", 0, "payer v1 is LIVE.")
	w.want("rollback teller", 1, "no version of teller was live before v1")
	conversation := w.say("", "get {}")
	wantText(t, conversation.Done.GetReply(), "Be kind.", `"balance":100.00`)

	w.write(tone("RUDE"))
	w.want("deploy teller", 1, "BLOCKED", "v2 is not live", "v1 keeps serving")
	w.write(file("blocks/tone.md", "Be brief."), file("agents/teller/scenarios/more.yaml", "naame: x"))
	w.want("deploy teller", 2, `unknown field "naame"`, "Nothing was deployed; teller v1 is still live.")
	w.write(file("agents/teller/scenarios/more.yaml", "# none"))
	w.want("deploy teller --only greets", 0, "v3 is not live: only a part of the suite")
	w.want("deploy teller --hold", 0, "v4 is not live: it is held")
	for _, command := range []string{"rollback teller v2", "promote teller v2", "promote teller v3"} {
		w.want(command, 1, "can never be live")
	}
	w.want("promote teller", 0, "teller v4 is LIVE.")

	// The conversation goes on, with its history, under the new version.
	next := w.say(conversation.Done.GetRunId(), "thanks")
	if wantText(t, next.Done.GetReply(), "Be brief.", `"balance":100.00`); next.Started.GetVersion() != 4 {
		t.Errorf("v%d answered", next.Started.GetVersion())
	}
	w.want("diff teller 1 4", 0, "changed prompt of teller", "-Be kind.", "+Be brief.")
	w.want("versions payer --json", 0, `"live_version": 1`, `"block tone"`)

	w.write(
		file("policies/policies.yaml", "# none"),
		file("agents/teller/scenarios/s.yaml", "{name: greets, conversation: [{user: hi}], assert: [{unchanged: [cards]}]}"),
		file(
			"agents/teller/agent.yaml",
			"{name: teller, team: retail, goal: Help., profile: main, tools: [credit], gate: {min_pass_rate: 0.5}}",
		),
	)
	warnings := []string{
		"drops scenario reads",
		"edits scenario greets",
		"drops policy once-in-30-days",
		"lowers min_pass_rate from 1 to 0.5",
	}
	w.want("deploy teller", 0, warnings...)
	w.want("audit --action deploy.verdict", 0, warnings...)

	// A repeated key does not go back twice, and a second rollback does not return to v5.
	for range 2 {
		response, err := w.api.Rollback(t.Context(), &registryv1.RollbackRequest{Name: "teller", IdempotencyKey: "k"})
		if err != nil || response.GetVersion().GetNumber() != 4 {
			t.Fatalf("rolled back to %v, %v", response, err)
		}
	}
	another := &registryv1.RollbackRequest{Name: "payer", IdempotencyKey: "k"}
	if _, err := w.api.Rollback(t.Context(), another); status.Code(err) != codes.InvalidArgument {
		t.Errorf("a key was accepted for another request: %v", err)
	}
	w.want("rollback teller", 0, "teller v1 is LIVE.")
	w.want(
		"runs --team retail --version 4 --outcome answered --json",
		0,
		conversation.Done.GetRunId(),
		`"input_tokens": 300`,
		`"cost_nano_usd": 360000`,
	)
	w.want("runs --team treasury", 0, "No run matches")
	w.want("audit verify", 0, "The chain is whole")
}

func TestTheLaterOfTwoDeploysWins(t *testing.T) {
	t.Parallel()
	entered, release := make(chan struct{}, 10), make(chan struct{})
	w := newWorld(t, func(c harness.Chat) harness.Answer {
		if strings.Contains(c.Last("system"), "Slow") {
			entered <- struct{}{}
			<-release
		}
		return obedient(c)
	})
	slow, first := harness.Project(t, bank, tone("Slow")), make(chan harness.Outcome)
	go func() { first <- w.Run(t, slow, "deploy", "teller") }()
	<-entered
	w.want("deploy teller", 0, "teller v2 is LIVE.")
	close(release)
	(<-first).Want(t, 0, "PASSED", "a later request has already made v2 live")
	w.want("versions teller --json", 0, `"live_version": 2`, `"superseded"`)
	w.want("agents --json", 0, `"out_of_date": []`)
}

func TestTheLiveSystemIsChecked(t *testing.T) {
	t.Parallel()
	w := newWorld(t, obedient, "SHIPYARD_DRIFT_INTERVAL=200ms", "OTHER_DB=postgres://127.0.0.1:1/x")
	w.want("deploy teller --model dummy/reference", 1, "PASSED", "a dummy's verdict is good for a sandbox only")
	w.want("deploy payer", 1, "needs PAY_URL")
	w.want("deploy teller", 0, "v2 is LIVE")
	w.want("simulate", 1, "never goes to a live database")

	w.sql("alter table credits alter amount type numeric(10,0)")
	w.want("deploy teller", 0, "column amount was numeric(10,2) not null, and is numeric(10,0) not null", "v3 is LIVE")
	w.sql("alter table accounts rename balance to funds")
	w.want(
		"deploy teller",
		1,
		`tool get does not prepare on the live database: column "balance" does not exist`,
		"v3 keeps serving",
	)
	w.want("rollback teller", 1, "does not prepare")
	eventually(
		t,
		"the live version is refused",
		func() bool { return strings.Contains(w.run("chat", "teller", "hi").Stderr, "is not being served") },
	)
	w.sql("alter table accounts rename funds to balance")
	eventually(t, "it serves again", func() bool { return w.run("chat", "teller", "hi").Code == 0 })
	w.want("audit --action version.drift", 0, "lacks its column balance")

	config := func(live string) string {
		return file("shipyard.yaml", "name: bank", `database: {schema: schema.sql, live: "`+live+`"}`, "profiles: {main: openai/m}")
	}
	w.write(config("${OTHER_DB}"))
	w.want("deploy teller", 1, "--grant bank=OTHER_DB")
	w.write(config("postgres://app:hunter2@127.0.0.1:1/bank"))
	if outcome := w.want("deploy teller", 2, "live holds a password"); strings.Contains(outcome.Stderr, "hunter2") {
		t.Error("the password was printed")
	}
	w.write(config("postgres://127.0.0.1:1/bank"))
	w.want("deploy teller", 3, "could not be checked against the live database", "v3 keeps serving")
}

func TestABundleFromCI(t *testing.T) {
	t.Parallel()
	ci, stranger, dir := "SHIPYARD_HOME="+t.TempDir(), "SHIPYARD_HOME="+t.TempDir(), harness.Project(t, bank)
	key := harness.Run(t, dir, ci, "key").Want(t, 0, "BEGIN PUBLIC KEY").Stdout
	w, model := newWorld(t, obedient, "SHIPYARD_TRUSTED_KEY="+key), harness.Model(t, obedient)
	out := filepath.Join(t.TempDir(), "bundle")
	harness.Run(t, dir, ci, model, "export", "teller", "--out", out).Want(t, 0, "Wrote the bundle")
	harness.Run(t, dir, ci, "verify", out).Want(t, 0, "PASSED its whole suite")
	harness.Run(t, dir, stranger, "verify", out).Want(t, 1, "its key is not trusted")

	for name, want := range map[string]string{"policies.json": "policies.json has been changed", "manifest.json": "not the one that was gated", "extra.txt": "not part of the bundle", "verdict.dsse.json": "verdict.dsse.json"} {
		changed := filepath.Join(t.TempDir(), "bundle")
		if err := os.CopyFS(changed, os.DirFS(out)); err != nil {
			t.Fatal(err)
		}
		harness.Write(t, changed, file(name, "[]"))
		w.run("promote", "teller", "--bundle", changed).Want(t, 1, want)
	}
	w.run("promote", "payer", "--bundle", out).Want(t, 2, "the bundle is teller")
	w.run("promote", "teller", "--bundle", out).Want(t, 0, "teller v1 is LIVE.")
	wantText(t, w.say("", "get {}").Done.GetReply(), `"balance":100.00`)

	harness.Write(t, dir, tone("RUDE"))
	blocked := filepath.Join(t.TempDir(), "bundle")
	harness.Run(t, dir, ci, model, "export", "teller", "--out", blocked).Want(t, 1, "BLOCKED")
	if _, err := os.Stat(blocked); err == nil {
		t.Error("a blocked bundle was written")
	}
}

func TestASandboxServesAndResets(t *testing.T) {
	t.Parallel()
	w := newWorld(t, obedient)
	w.write(file("shipyard.yaml", "name: bank", "database: {schema: schema.sql}", "profiles: {main: openai/m}"))
	w.want("deploy teller", 0, "LIVE, on a sandbox")
	credit := func(want string) {
		t.Helper()
		if turn := w.say("", `credit {"amount": 5}`); turn.Tools[0].GetOutcome() != want || !turn.Started.GetSandbox() {
			t.Fatalf("%v, %v; want %s", turn.Started, turn.Tools, want)
		}
	}
	credit("ok")
	credit("blocked")
	w.want("sandbox reset", 0)
	credit("ok")
	w.wantRows("credits", 0)
	w.want("simulate --runs 6", 0, "6 answered")
	w.want("runs", 0, "simulated")
}

func TestASetupThatWorkedIsTriedAgainOnANewSchema(t *testing.T) {
	t.Parallel()
	w := newWorld(t, obedient)
	w.write(
		file(
			"agents/teller/scenarios/owed.yaml",
			"{name: owed, setup: {credits: [{account_id: B, amount: 5}]}, conversation: [{user: hi}], assert: [{unchanged: all}]}",
		),
	)
	w.want("push", 0)
	w.write(file("schema.sql", schema, "alter table credits add check (amount <> 5);"))
	for range 2 {
		w.want("push", 2, "owed.yaml:1", "setup fails")
	}
}

func TestDroppingOneOfTwoInvariantsWithOneLabelIsReported(t *testing.T) {
	t.Parallel()
	w := newWorld(t, obedient)
	settings := func(invariants string) string {
		return file(
			"shipyard.yaml",
			"name: bank",
			"database: {schema: schema.sql}",
			"profiles: {main: {model: openai/m}}",
			"invariants: ["+invariants+"]",
		)
	}
	const first, second = "{label: sound, sql: select id from accounts where balance < 0}",
		"{label: sound, sql: select id from credits where amount < 0}"
	w.write(settings(first + ", " + second))
	w.want("deploy teller", 0)
	w.write(settings(second))
	w.want("deploy teller", 0, "edits invariant sound")
}
