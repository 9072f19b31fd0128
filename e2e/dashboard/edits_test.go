package dashboard

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

const (
	tellerFiles = "/agents/bank/teller/files"
	neverPasses = "{name: never, conversation: [{user: Hi}], reference: {reply: Hello}, assert: [{reply_contains: Zanzibar}]}\n"
)

func teller(goal string) string {
	return "{name: teller, team: tills, goal: " + goal + ", profile: main, tools: [credit]}\n"
}

func saveTeller(admin *browser, goal string) answer {
	return admin.post(
		tellerFiles,
		"path",
		"agent.yaml",
		"digest",
		admin.get(tellerFiles).find(`name="digest" value="(.*?)"`),
		"content",
		teller(goal),
	)
}

func TestAnEditHidesNothingThatIsPushedLater(t *testing.T) {
	t.Parallel()
	const more = "agents/teller/scenarios/more.yaml"
	s, dir := harness.Up(t), harness.Project(t, bank, "-- "+more+" --\n"+strings.Replace(neverPasses, "Zanzibar", "Hello", 1))
	read := func(path string) string { return string(must(os.ReadFile(filepath.Join(dir, path)))(t)) }
	s.Run(t, dir, "push").Want(t, 0)
	admin := signIn(t, s.URL, harness.AdminToken)
	saveTeller(admin, "Help more.").want(200, "No problems")
	harness.Write(t, dir, "-- "+more+" --\n"+neverPasses)
	s.Run(t, dir, "push").Want(t, 0)
	admin.watch(admin.post("/agents/bank/teller/deploy").location()).want(200, "BLOCKED", "never")

	for _, goal := range []string{"Help most.", "Help more."} {
		saveTeller(admin, goal).want(200, "No problems")
		s.Run(t, dir, "pull").Want(t, 0, "Pulled 1 file.")
		if read(more) != neverPasses || read("agents/teller/agent.yaml") != teller(goal) {
			t.Fatalf("after a pull the folder has %q and %q", read(more), read("agents/teller/agent.yaml"))
		}
	}
}

func TestAConflictStopsADeployUntilSomeoneChooses(t *testing.T) {
	t.Parallel()
	s, dir := harness.Up(t), harness.Project(t, bank)
	push := func(goal string) {
		harness.Write(t, dir, "-- agents/teller/agent.yaml --\n"+teller(goal))
		s.Run(t, dir, "push").Want(t, 0)
	}
	push("Help.")
	admin := signIn(t, s.URL, harness.AdminToken)
	saveTeller(admin, "Mine.").want(200, "No problems")
	before := admin.get(tellerFiles).find(`name="digest" value="(.*?)"`)
	push("Theirs.")
	admin.post("/agents/bank/teller/deploy").want(400, "changed both")
	admin.get("/agents/bank/teller").want(200, "stops deploys").lacks("teller/deploy")
	admin.get(tellerFiles+"?path=scenarios/new.yaml").want(200, "Save").lacks("Save and deploy")
	s.Run(t, dir, "pull").Want(t, 2, "agents/teller/agent.yaml was changed both")
	admin.get(tellerFiles).want(200, "changed both", "Theirs.", "Mine.")
	admin.post(tellerFiles, "path", "agent.yaml", "digest", before, "content", teller("Mine.")).want(409)

	saveTeller(admin, "Mine.").want(200, "No problems")
	admin.get(tellerFiles).want(200, "Mine.").lacks("changed both")
	admin.get("/agents/bank/teller").want(200, "teller/deploy", "teller/chat")
	admin.watch(admin.post("/agents/bank/teller/deploy").location()).want(200, "v1 is LIVE.")

	admin.post(tellerFiles, "path", "scenarios/kept.yaml", "content", neverPasses).want(200, "No problems")
	push("Theirs again.")
	admin.post("/agents/bank/teller/discard", "path", "agent.yaml").want(303)
	admin.get(tellerFiles).want(200, "Theirs again.", "scenarios/kept.yaml").lacks("changed both")

	push("Elsewhere., external: {url: 'http://127.0.0.1:1/turn', code: [schema.sql]}")
	admin.get("/agents/bank/teller").want(200, "Elsewhere.").lacks("teller/chat")
	admin.get("/agents/bank/teller/chat").want(200, "runs outside").lacks("composer")
}

func TestAnAgentThatWasPutAndPulledIsTheFoldersOnceItIsPushed(t *testing.T) {
	t.Parallel()
	s, dir := harness.Up(t), harness.Project(t, bank)
	s.Run(t, dir, "push").Want(t, 0)
	must(s.API(t, harness.AdminToken).PutAgent(t.Context(), &registryv1.PutAgentRequest{
		Name: "greeter", AgentYaml: "{name: greeter, goal: Greet., profile: main}",
		ScenariosYaml: strings.Replace(neverPasses, "Zanzibar", "Hello", 1),
	}))(t)
	s.Run(t, dir, "pull").Want(t, 0)
	harness.Write(t, dir, "-- agents/greeter/scenarios/scenarios.yaml --\n"+neverPasses)
	s.Run(t, dir, "push").Want(t, 0)
	admin := signIn(t, s.URL, harness.AdminToken)
	admin.watch(admin.post("/agents/bank/greeter/deploy").location()).want(200, "BLOCKED")
}

func TestPullNeverWritesAnOldCopyWhoseBaseIsUnknown(t *testing.T) {
	t.Parallel()
	s, dir := harness.Up(t), harness.Project(t, bank)
	s.Run(t, dir, "push").Want(t, 0)
	admin := signIn(t, s.URL, harness.AdminToken)
	saveTeller(admin, "Old.").want(200, "No problems")
	must(s.Records(t).Exec(t.Context(), "update agent_edits set bases = '{}'"))(t) // As an upgrade leaves it.
	s.Run(t, dir, "pull", "--force").Want(t, 0, "Pulled 0 files", "agents/teller/agent.yaml is in conflict")
	saveTeller(admin, "Old.").want(200, "No problems")
	s.Run(t, dir, "pull").Want(t, 0, "Pulled 1 file.")
}
