package dashboard

import (
	"encoding/json"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/cluster"
	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

func TestAnEditIsNeverLost(t *testing.T) {
	t.Parallel()
	const files, edited = "/agents/bank/teller/files",
		"{name: teller, team: tills, goal: Help more., profile: main, tools: [credit]}\n"
	s, dir := harness.Up(t), harness.Project(t, bank)
	s.Run(t, dir, "push").Want(t, 0)
	admin := signIn(t, s.URL, harness.AdminToken)
	digest := admin.get(files).find(`name="digest" value="(.*?)"`)
	save := func(content string) answer {
		return admin.post(files, "path", "agent.yaml", "digest", digest, "content", content)
	}

	save(string(must(os.ReadFile(filepath.Join(dir, "agents/teller/agent.yaml")))(t))).want(200, "No problems")
	save(strings.Replace(edited, "[credit]", "[credt]", 1)).want(200, `did you mean "credit"`)
	admin.get(files).want(200).lacks("shipyard pull")
	save(edited).want(200, "No problems")
	save(edited).want(200, "No problems") // As when Save and deploy is tried again after its deploy was refused.
	save(strings.Replace(edited, "more", "less", 1)).want(409, "someone has changed")
	for _, path := range []string{"../../shipyard.yaml", "scenarios/../../other/agent.yaml", "notes.txt"} {
		admin.post(files, "path", path, "content", "name: x").want(400, "agent's files are")
	}
	admin.post(files, "path", "scenarios/more.yaml", "content", "{name: more, conversation: [{user: Hi}], reference: {reply: Hello}, assert: [{unchanged: all}]}").
		want(200, "No problems")

	s.Run(t, dir, "deploy", "teller").Want(t, 1, "shipyard pull")
	if _, err := s.API(t, harness.AdminToken).
		PutAgent(t.Context(), &registryv1.PutAgentRequest{Name: "teller", AgentYaml: edited}); err == nil {
		t.Error("PutAgent replaced a folder's agent")
	}
	s.Run(t, dir, "pull").Want(t, 0, "agents/teller/scenarios/more.yaml")
	harness.Write(t, dir, "-- agents/teller/agent.yaml --\n"+strings.Replace(edited, "more", "most", 1))
	s.Run(t, dir, "push").Want(t, 0)
	admin.get(files).want(200, "Help most.").lacks("shipyard pull")
	s.Run(t, dir, "deploy", "teller").Want(t, 0, "2 passed")

	fresh := admin.get("/new-agent?project=bank&name=fresh").location()
	var blank string
	must(0, json.Unmarshal([]byte(admin.get(fresh).find(`data-content="(".*?")"`)), &blank))(t)
	admin.get(admin.post(fresh, "path", "agent.yaml", "content", blank).location()).want(200, "a-question-changes-nothing")
	admin.post("/agents/bank/fresh/discard").want(400, "no fresh to go back to")
	admin.get("/agents").want(200, "fresh", "Never gated")
}

func TestRunsOfAScenarioAndPagesOfABoard(t *testing.T) {
	t.Parallel()
	s, dir := harness.Up(t), harness.Project(t, bank, scenarios(70))
	s.Run(t, dir, "deploy", "teller", "--runs", "2", "--hold").Want(t, 0)
	s.Run(t, dir, "deploy", "teller", "--runs", "2", "--model", "dummy/reckless").Want(t, 1)
	admin := signIn(t, s.URL, harness.AdminToken)
	admin.post("/agents/bank/teller/promote", "version", "1").want(303)
	gate := admin.get("/gates").find(`"(/gates/\w+)"`)
	first := admin.get(gate).want(200, "BLOCKED", "0 of 2 runs passed")
	second := admin.get(first.find(`rel="next" href="(.*?)"`)).want(200, "First page").lacks("Next page", "tile bad")
	if got := [3]int{
		strings.Count(first.body, `"tile bad"`),
		strings.Count(first.body, `"tile good"`),
		strings.Count(second.body, `"tile good"`),
	}; got != [3]int{
		7,
		53,
		10,
	} {
		t.Errorf("the failed and passed tiles of the two pages are %v", got)
	}
	admin.get(gate+"?q=CREDIT-60").want(200, "credit-60").lacks("credit-61")
	admin.get(gate+"?show=faild").want(400, `did you mean "failed"`)
	admin.get(gate+"/scenarios/60?run=2").want(200, "credit-60", "Please credit 60", "count is 2")
	admin.get(gate + "/scenarios/60?run=3").want(404)
	admin.get(gate + "/scenarios/70").want(404)
}

func TestAReportNeverOutlivesItsVerdict(t *testing.T) {
	t.Parallel()
	dir := harness.Project(t, bank)
	report := func() answer {
		return answer{t: t, body: string(must(os.ReadFile(filepath.Join(dir, "report.html")))(t))}
	}
	harness.Run(t, dir, "gate", "teller", "--html", "report.html").Want(t, 0)
	report().want(0, "teller: PASSED", "I have asked.", "scripted dummy")
	harness.Write(t, dir, "-- tools/more.yaml --\nname: broken")
	harness.Run(t, dir, "gate", "teller", "--html", "report.html").Want(t, 2)
	report().want(0, "teller: INCONCLUSIVE", "reached no verdict").lacks("PASSED")
}

func TestReplicasShareAVisitor(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, 1)
	for range 2 {
		c.Add("dashboard")
	}
	c.Start(1)
	c.Run(harness.Project(t, bank), "push").Want(t, 0)
	admin := signIn(t, c.URL, harness.AdminToken)
	for origin, secure := range map[string]bool{"": false, c.URL: false, "https://shipyard.test": true} {
		cookie := (&browser{t: t, url: c.URL}).do(
			"POST",
			"/signin",
			url.Values{"secret": {harness.AdminToken}},
			"Origin",
			origin,
			"Sec-Fetch-Site",
			"same-origin",
		).header.Get(
			"Set-Cookie",
		)
		if must(http.ParseSetCookie(cookie))(t).Secure != secure {
			t.Errorf("through a front on plain HTTP, from the origin %q, the cookie is %s", origin, cookie)
		}
	}
	admin.do("POST", "/agents/bank/teller/discard", nil, "Origin", c.URL).
		want(303)
		// A browser sends no Sec-Fetch-Site over plain HTTP.
	admin.do("POST", "/agents/bank/teller/discard", nil, "Origin", "http://other.test").want(403)
	admin.watch(admin.post("/agents/bank/teller/deploy").location()).want(200, "v1 is LIVE.")
	for range 4 {
		admin.get("/agents").want(200, "teller", "Spend today")
	}
	c.Replicas["dashboard"][0].Stop(syscall.SIGKILL)
	cluster.Eventually(
		t,
		"the other replica serves the session",
		func() bool { return admin.get("/agents").status == 200 && admin.get("/gates").status == 200 },
	)
	c.Replicas["model-router"][0].Stop(syscall.SIGKILL)
	admin.get("/agents").want(200, "teller", "The model router does not answer")
	c.Replicas["registry"][0].Stop(syscall.SIGKILL)
	admin.get("/agents").want(503, "Shipyard is unavailable", "not been signed out").lacks(`name="secret"`)
	c.Replicas["registry"][0].Start()
	cluster.Eventually(t, "the session goes on", func() bool { return admin.get("/gates").status == 200 })
	admin.post("/signout").want(303)
	for range 4 {
		admin.get("/agents").want(303)
	}
}
