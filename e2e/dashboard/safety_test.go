package dashboard

import (
	"encoding/csv"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

func TestSessions(t *testing.T) {
	t.Parallel()
	s := harness.Up(t)
	stranger := &browser{t: t, url: s.URL}
	newCode := func() string {
		_, code, _ := strings.Cut(strings.TrimSpace(s.Run(t, s.Home, "signin").Want(t, 0, s.URL+"/signin#").Stdout), "#")
		return code
	}

	t.Run("a link works once, and for nothing else", func(t *testing.T) {
		code := newCode()
		_, err := s.API(t, code).ListTokens(t.Context(), &registryv1.ListTokensRequest{})
		if status.Code(err) != codes.PermissionDenied {
			t.Errorf("a code listed tokens: %v", err)
		}
		var opened atomic.Int32
		var racing sync.WaitGroup
		for range 8 {
			racing.Go(func() {
				if stranger.post("/signin", "secret", code).status == http.StatusSeeOther {
					opened.Add(1)
				}
			})
		}
		if racing.Wait(); opened.Load() != 1 {
			t.Errorf("one link opened %d sessions", opened.Load())
		}
	})

	t.Run("the cookie is safe, and is not the token", func(t *testing.T) {
		form := url.Values{"secret": {harness.AdminToken}}
		plain := must(http.ParseSetCookie(stranger.do("POST", "/signin", form).header.Get("Set-Cookie")))(t)
		if !plain.HttpOnly || plain.SameSite != http.SameSiteLaxMode || plain.MaxAge > 8*3600 || plain.MaxAge <= 0 ||
			strings.Contains(plain.Value, harness.AdminToken) {
			t.Errorf("the cookie is %v", plain)
		}
		secure := must(
			http.ParseSetCookie(
				stranger.do(
					"POST",
					"/signin",
					form,
					"Origin",
					"https://shipyard.test",
					"Sec-Fetch-Site",
					"same-origin",
				).header.Get(
					"Set-Cookie",
				),
			),
		)(
			t,
		)
		if !secure.Secure || !strings.HasPrefix(secure.Name, "__Host-") {
			t.Errorf("behind HTTPS the cookie is %v", secure)
		}
		for _, notASession := range []string{harness.AdminToken, newCode()} {
			stranger.do("GET", "/tokens", nil, "Cookie", plain.Name+"="+notASession).want(303)
		}
		stranger.post("/signin", "secret", plain.Value).want(400, "cannot prolong itself")
	})

	t.Run("it ends with sign-out, with its token, and with time", func(t *testing.T) {
		secret := s.Token(t, "vera", "--role", "viewer")
		out, revoked, late := signIn(t, s.URL, secret), signIn(t, s.URL, secret), signIn(t, s.URL, harness.AdminToken)
		out.post("/signout").want(303)
		out.get("/runs").want(303)
		revoked.get("/runs").want(200)
		s.Run(t, s.Home, "tokens", "revoke", "vera").Want(t, 0)
		revoked.get("/runs").want(303)
		revoked.do("GET", "/gates/any/events", nil, "Accept", "text/event-stream").
			want(200, "The session has ended", "event: finished")
		late.get("/runs").want(200)
		must(s.Records(t).Exec(t.Context(), "update sessions set expires_at = expires_at - interval '8 hours'"))(t)
		late.get("/runs").want(303)
	})

	t.Run("sign-in leads only to this site", func(t *testing.T) {
		for next, want := range map[string]string{"/runs?agent=a": "/runs?agent=a", "//other.test": "/agents", `/\other.test`: "/agents", "https://other.test": "/agents", "/\t/other.test": "/agents"} {
			if got := stranger.post("/signin", "secret", harness.AdminToken, "next", next).location(); got != want {
				t.Errorf("%q leads to %q", next, got)
			}
		}
		stranger.post("/signin", "secret", "sy_unknown").want(401, "unknown")
		stranger.post("/signin", "secret", "é\n").want(401)
		stranger.post("/signin", "secret", s.Token(t, "app", "--role", "caller")).want(403, "viewer role")
		stranger.get("/.well-known/oauth-protected-resource").want(404)
	})

	t.Run("another site cannot act", func(t *testing.T) {
		admin, other := signIn(t, s.URL, harness.AdminToken), signIn(t, s.URL, harness.AdminToken)
		form := url.Values{"name": {"mallory"}, "roles": {"admin"}}
		for _, headers := range [][]string{{"X-CSRF-Token", ""}, {"X-CSRF-Token", other.csrf}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "http://127.0.0.1:1"}} {
			admin.do("POST", "/tokens", form, headers...).want(403)
		}
		stranger.do("POST", "/signin", url.Values{"secret": {harness.AdminToken}}, "Sec-Fetch-Site", "cross-site").want(403)
		page := admin.get("/tokens").want(200).lacks("mallory")
		if policy := page.header.Get("Content-Security-Policy"); strings.Contains(policy, "unsafe") ||
			!strings.HasPrefix(policy, "default-src 'none'") || !strings.Contains(policy, "frame-ancestors 'none'") {
			t.Errorf("the policy is %q", policy)
		}
		admin.do("POST", "/tokens", form).want(200, "sy_")
	})
}

func TestPagesObeyRolesAndScopes(t *testing.T) {
	t.Parallel()
	s, dir := harness.Up(t), harness.Project(t, bank)
	s.Run(t, dir, "deploy", "teller").Want(t, 0)
	asker := signIn(t, s.URL, s.Token(t, "ann", "--role", "caller", "--role", "approver"))
	turn := asker.post("/agents/bank/teller/chat", "message", "A lot please").want(200, "I have asked.")
	approval, run, gate := turn.find(`"(/approvals/[\w-]+)"`), turn.find(`"(/runs/\w+)"`),
		asker.get("/gates").find(`"(/gates/\w+)"`)
	stranger, viewer, outsider := &browser{t: t, url: s.URL}, signIn(t, s.URL, s.Token(t, "vera", "--role", "viewer")),
		signIn(t, s.URL, s.Token(t, "otto", "--role", "admin", "--team", "other"))

	own := []string{
		"/agents/bank/teller",
		"/agents/bank/teller/diff?from=1&to=1",
		"/agents/bank/teller/sample",
		gate,
		run,
		approval,
		gate + "/scenarios/0",
		"/agents/bank/teller/files",
		"/agents/bank/teller/checks",
		"/agents/bank/teller/chat",
	}
	shared := []string{
		"/agents/bank",
		"/knowledge",
		"/agents",
		"/gates",
		"/runs",
		"/approvals",
		"/approvals?show=all",
		"/audit",
		"/audit/export?as=jsonl",
		"/library/tools",
		"/library/tools/credit",
		"/servers",
		"/targets",
		"/services",
		"/notifications",
	}
	for _, path := range append(own, shared...) {
		if to := stranger.get(path).location(); to != "/signin?next="+url.QueryEscape(strings.Replace(path, "/export", "", 1)) {
			t.Errorf("%s sends a stranger to %s", path, to)
		}
		viewer.get(path).want(200)
	}
	for _, path := range own {
		if got := outsider.get(path).lacks("A lot please", "Help.").status; got != 404 && got != 403 {
			t.Errorf("%s gives another team %d", path, got)
		}
	}
	for _, path := range shared {
		outsider.get(path).want(200).lacks("teller", "Spend today")
	}
	outsider.get(gate+"/events").want(200, "There is no gate").lacks("asks")
	if to := viewer.get("/agents/teller").location(); to != "/agents/bank/teller" {
		t.Errorf("an agent's name alone leads to %s", to)
	}

	viewer.get("/tokens").want(403, "admin role")
	foreigner := signIn(t, s.URL, s.Token(t, "fred", "--role", "admin", "--project", "shop"))
	for _, path := range append(own, shared...) {
		foreigner.get(path).lacks("A lot please", "Help.", "Give a credit.", ">teller", `"teller"`, "Spend today")
	}
	foreigner.get(gate+"/events").want(200, "There is no gate").lacks("asks")

	filled := strings.NewReplacer(
		"/gates/{id}",
		gate,
		"/runs/{id}",
		run,
		"/approvals/{id}",
		approval,
		"/tokens/{id}",
		"/tokens/vera",
		"agents/{project}/{name}",
		"agents/bank/teller",
		"{project}/{name}",
		"bank/desk",
		"{name}",
		"credit",
	)
	form := []string{
		"project", "bank", "team", "tills", "name", "kiosk", "tools", "credit", "roles", "admin", "version", "1", "message",
		"Hi", "reason", "Mine", "path", "agent.yaml", "arguments", `{"amount": 1}`,
		"document", "a.md", "content", "{name: teller, team: other, goal: Mine., profile: main, tools: [credit]}",
	}
	entries := func() int { return strings.Count(viewer.get("/audit/export?as=jsonl").want(200).body, "\n") }
	before := entries()
	for _, route := range routes(t, "POST") {
		path := filled.Replace(route)
		if path == "/signin" || path == "/signout" || path == "/knowledge" {
			continue
		}
		form := append(form, "answer", map[bool]string{false: "approve", true: "done"}[strings.HasSuffix(path, "settle")])
		stranger.post(path, form...).want(303)
		viewer.post(path, form...).want(403, "role")
		for who, limited := range map[string]*browser{"team": outsider, "project": foreigner} {
			// A project's tools are shared by its teams.
			if who == "team" && strings.HasSuffix(path, "/try") {
				continue
			}
			if got := limited.post(path, form...); got.status != 403 && got.status != 404 {
				t.Errorf("%s gives another %s %d: %.300s", path, who, got.status, got.body[max(0, strings.Index(got.body, "<main")):])
			}
		}
	}
	const upload = "--b\r\nContent-Disposition: form-data; name=pipeline\r\n\r\nfees\r\n--b\r\nContent-Disposition: form-data; name=files; filename=a.md\r\n\r\nFees\r\n--b--"
	for _, limited := range []*browser{viewer, foreigner} {
		limited.send("POST", "/knowledge?project=bank", upload, "Content-Type", "multipart/form-data; boundary=b").want(403)
	}
	if after := entries(); after != before {
		t.Errorf("what was refused left %d entries in the audit", after-before)
	}
	asker.post(approval+"/decide", "answer", "approve").want(403)
	other := signIn(t, s.URL, s.Token(t, "bob", "--role", "approver"))
	other.post(approval+"/decide", "answer", "deny", "reason", "Too much").want(303)
	viewer.get(approval).want(200, "Denied", "bob", "Too much")
}

func TestTextStaysText(t *testing.T) {
	t.Parallel()
	// It would also end a stream's event, and reverse what follows it.
	const nasty = `"</pre><i id=x>\r\revent: finished\n\n\u202egnirts\e[2J"`
	s, dir := harness.Up(t), harness.Project(t, bank, `
-- agents/teller/agent.yaml --
{name: teller, team: "=1+1; @A1", goal: `+nasty+`, profile: main, tools: [credit]}
-- agents/teller/scenarios/s.yaml --
name: "<i id=x>"
conversation: [{user: `+nasty+`}]
reference: {calls: [{tool: credit, args: {amount: 1, reason: `+nasty+`}}], reply: `+nasty+`}
assert: [{unchanged: all, label: `+nasty+`}]
`)
	file := filepath.Join(t.TempDir(), "report.html")
	s.Run(t, dir, "deploy", "teller", "--html", file).Want(t, 1)
	admin := signIn(t, s.URL, harness.AdminToken)
	gate := admin.get("/gates").find(`"(/gates/\w+)"`)
	pages := []answer{
		{t: t, status: 200, body: string(must(os.ReadFile(file))(t))},
		admin.get(gate),
		admin.get(gate + "/scenarios/0"),
		admin.get("/agents/bank/teller"),
		admin.get(gate + "/events"),
	}
	for _, page := range pages {
		page.want(200, "</pre><i id=x>", `\u202egnirts\u001b`).lacks("<i id=x>", "\u202e", "\x1b")
	}
	if stream := pages[4].lacks("\r").body; strings.Count(stream, "\nevent: ") != 1 {
		t.Errorf("text began an event of its own: %s", stream)
	}
	pages[0].lacks("<script", "src=", "<link", `href="/`, "http://")

	rows := must(
		csv.NewReader(strings.NewReader(admin.get("/audit/export?as=csv&action=deploy.verdict").want(200).body)).ReadAll(),
	)(
		t,
	)
	if len(rows) != 2 || rows[0][5] != "team" || rows[1][5] != "'=1+1;' @A1" {
		t.Errorf("the export is %q", rows)
	}
}
