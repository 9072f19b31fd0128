package signin

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
)

// login runs shipyard login in a new home. It returns the token that was kept, and a way to run commands there.
func (c *company) login(t *testing.T, person string) (token string, run func(...string) harness.Outcome) {
	t.Helper()
	home := t.TempDir()
	variables := []string{"SHIPYARD_HOME=" + home, "SHIPYARD_URL=" + c.URL}
	cmd := harness.Command(home, append(variables, "login")...)
	_, page := newBrowser(person).open(t, lineOf(t, cmd, cmd.StderrPipe))
	wantText(t, page, "Go back to the terminal")
	_ = cmd.Wait()
	kept, _ := os.ReadFile(filepath.Join(home, "logins", url.QueryEscape(c.URL)))
	return strings.TrimSpace(string(kept)), func(args ...string) harness.Outcome {
		return harness.Run(t, home, append(variables[:2:2], args...)...)
	}
}

func (c *company) whoIs(t *testing.T, token string) (*registryv1.Token, codes.Code) {
	me, err := c.API(t, token).WhoAmI(t.Context(), &registryv1.WhoAmIRequest{})
	return me.GetToken(), status.Code(err)
}

func (c *company) testLogin(t *testing.T) {
	token, bob := c.login(t, "bob")
	bob("agents").Want(t, 0, "desk")
	bob("tokens").Want(t, 2, "admin role", "bob@corp.test")
	if me, _ := c.whoIs(t, token); me.GetProject() != "bank" || me.GetCallerJson() != `{"id":"B"}` || me.GetExpiresAt() == nil {
		t.Errorf("Bob is %v", me)
	}
	bob("logout").Want(t, 0)
	if _, code := c.whoIs(t, token); code != codes.Unauthenticated {
		t.Errorf("after logout the token gives %v", code)
	}
	if token, _ := c.login(t, "eve"); token != "" {
		t.Error("a person with no mapped group got a token")
	}
	c.Run(t, c.dir, "audit", "--action", "person.").Want(t, 0, "person.signed_in", "bob@corp.test")
}

func (c *company) testAsker(t *testing.T) {
	create := func(maker, name string) string {
		made := c.Run(t, c.dir, "SHIPYARD_TOKEN="+maker, "tokens", "create", name, "--role", "admin")
		return strings.TrimSpace(made.Want(t, 0).Stdout)
	}
	login, _ := c.login(t, "ada")
	access, _ := connect(t, c.public+"/mcp", "ada", "list_agents", "{}")
	session, err := c.API(t, login).OpenSession(t.Context(), &registryv1.OpenSessionRequest{})
	must(t, err)
	child := create(login, "child")
	ada := map[string]string{
		"login": login, "access": access, "session": session.GetSecret(), "child": child,
		"grandchild": create(child, "grandchild"), "static": c.Token(t, "ADA@corp.test", "--role", "admin"),
	}
	approve := func(token, call string) error {
		_, err := c.API(t, token).DecideApproval(t.Context(),
			&registryv1.DecideApprovalRequest{CallId: call, Decision: registryv1.Decision_DECISION_APPROVE})
		return err
	}
	calls := map[string]string{}
	for asker, token := range ada {
		calls[asker] = c.ask(t, token, "secret-account-"+asker+"!")
		for approver, token := range ada {
			if err := approve(token, calls[asker]); !strings.Contains(status.Convert(err).Message(), "someone else has to") {
				t.Errorf("Ada asked by %s and approved by %s, which gave %v", asker, approver, err)
			}
		}
	}
	// A token of Ada's that shares an application's name starts a conversation, or goes on with that one's.
	app, own := c.Token(t, "app", "--role", "caller"), create(login, "app")
	chat := func(token, run, message string) string {
		stream, err := c.API(t, token).Chat(t.Context(), &runnerv1.ChatRequest{Agent: "teller", RunId: run, Message: message})
		for event := (&runnerv1.ChatResponse{}); err == nil; event, err = stream.Recv() {
			run = cmp.Or(event.GetDone().GetRunId(), run)
		}
		if !errors.Is(err, io.EOF) || run == "" {
			t.Fatal(err)
		}
		return run
	}
	for account, run := range map[string]string{"started": "", "continued": chat(app, "", "hi")} {
		chat(own, run, `{"account": "`+account+`", "amount": 99}`)
		if err := approve(login, c.waiting(t, account)); status.Code(err) != codes.PermissionDenied {
			t.Errorf("approving in a conversation that Ada %s gave %v", account, err)
		}
	}
	must(t, approve(login, c.ask(t, app, "not-ada")))

	newBrowser("").open(t, c.issuer+"/test/rename")
	renamed, _ := c.login(t, "ada")
	if err := approve(renamed, calls["login"]); status.Code(err) != codes.PermissionDenied {
		t.Errorf("after a change of address, approving gave %v", err)
	}
	bob, _ := c.login(t, "bob")
	must(t, approve(bob, calls["child"]))
	c.Run(t, c.dir, "audit", "--action", "approval.approved").Want(t, 0, "bob@corp.test")
}

func (c *company) testAccessTokens(t *testing.T) {
	token, result := connect(t, c.public+"/mcp/desk", "bob", "mine", "{}")
	wantText(t, result, "account B")
	if code, challenge := ping(t, c.public+"/mcp", token); code != http.StatusUnauthorized ||
		!strings.Contains(challenge, `resource_metadata="`+c.public+`/.well-known/oauth-protected-resource/mcp"`) {
		t.Errorf("a token for one name gives %d at /mcp, with %s", code, challenge)
	}
	c.Run(t, c.dir, "SHIPYARD_TOKEN="+token, "approvals").Want(t, 2, "viewer role")
	// A call that Bob made elsewhere is not this token's to see or confirm.
	confirm := &registryv1.ConfirmCallRequest{CallId: c.ask(t, token, "by-one-name")}
	other, _ := connect(t, c.public+"/mcp/teller", "bob", "ask_teller", `{"message": "hi"}`)
	if _, err := c.API(t, other).ConfirmCall(t.Context(), confirm); status.Code(err) != codes.NotFound {
		t.Errorf("a token for another name confirms with %v", err)
	}

	token, result = connect(t, c.public+"/mcp", "bob", "list_agents", "{}")
	wantText(t, result, "desk")
	c.Run(t, c.dir, "SHIPYARD_TOKEN="+token, "agents").Want(t, 0, "desk")
	c.Run(t, c.dir, "SHIPYARD_TOKEN="+token, "signin").Want(t, 1, "opens no session")

	if out, err := node("client.js", c.public+"/mcp", "eve", "list_agents").CombinedOutput(); err == nil {
		t.Error("a person with no mapped group was let in")
	} else {
		wantText(t, string(out), "in no group that has a role")
	}

	token, _ = connect(t, c.public+"/mcp/bank/desk", "bob", "pay", `{"amount": 5}`)
	if paid := c.at("/pay"); !strings.Contains(paid, "amount") || strings.Contains(paid, strings.Split(token, ".")[2]) {
		t.Errorf("the payment service got %s", paid)
	}
}

func (c *company) testBundle(t *testing.T) {
	public, leadTo := ingress(t)
	log := filepath.Join(t.TempDir(), "audit.jsonl")
	leadTo(harness.ServeBundle(t, harness.Export(t, c.dir, "desk", c.variables...), append([]string{
		"SHIPYARD_PUBLIC_URL=" + public, "SHIPYARD_OIDC_ROLES=treasury=caller; visitors=viewer", "SHIPYARD_AUDIT_LOG=" + log,
	}, c.variables...)...))
	token, result := connect(t, public+"/mcp", "bob", "mine", "{}")
	wantText(t, result, "account B")
	eventually(t, "the audit log names Bob", func() bool {
		text, _ := os.ReadFile(log)
		return strings.Contains(string(text), `"person":"bob@corp.test"`)
	})
	_, result = connect(t, public+"/mcp", "bob", "ask_teller", `{"message": "hi"}`)
	id := regexp.MustCompile(`"conversation_id":"[^"]+"`).FindString(result)
	_, result = connect(t, public+"/mcp", "bea", "ask_teller", `{"message": "hi", `+id+`}`)
	wantText(t, result, "leave conversation_id out")
	if code, _ := ping(t, c.public+"/mcp", token); code != http.StatusUnauthorized {
		t.Errorf("the bundle's token gives %d at the platform", code)
	}
	if code, _ := ping(t, public+"/mcp", harness.BundleToken); code != http.StatusOK {
		t.Errorf("the static token gives %d", code)
	}
	out, _ := node("client.js", public+"/mcp", "eve", "mine").CombinedOutput()
	wantText(t, string(out), "needs the caller role")
}

func (c *company) testExpiry(t *testing.T) {
	token := c.Token(t, "brief", "--role", "admin", "--expires", "1h")
	session, err := c.API(t, token).OpenSession(t.Context(), &registryv1.OpenSessionRequest{})
	must(t, err)
	_, err = c.Records(t).Exec(t.Context(), "update tokens set expires_at = now() where name = 'brief'")
	must(t, err)
	for _, secret := range []string{token, session.GetSecret()} {
		if _, code := c.whoIs(t, secret); code != codes.Unauthenticated {
			t.Errorf("after its expiry, %.12s gives %v", secret, code)
		}
	}
	c.Run(t, c.dir, "tokens").Want(t, 0, "expired ")
}

func (c *company) testDashboard(t *testing.T) {
	bob := newBrowser("bob")
	_, page := bob.open(t, c.public+"/approvals")
	wantText(t, page, c.public+"/signin/start?next=%2Fapprovals")
	_, page = bob.open(t, c.public+"/signin/start?next=%2Fapprovals")
	wantText(t, page, "bob@corp.test", "<title>Approvals")

	if code, page := newBrowser("eve").open(t, c.public+"/signin/start"); code != http.StatusForbidden {
		t.Errorf("a person with no mapped group gets %d: %s", code, page)
	}
	if code, _ := newBrowser("bob").open(t, c.public+"/signin/callback?code=x&state=y"); code != http.StatusBadRequest {
		t.Errorf("a sign-in that this browser did not begin gives %d", code)
	}
}

func (c *company) testNewKeys(t *testing.T) {
	old, _ := connect(t, c.public+"/mcp", "bob", "list_agents", "{}")
	newBrowser("").open(t, c.issuer+"/test/rotate")
	newBrowser("").open(t, c.issuer+"/test/life?seconds=4")
	brief, _ := connect(t, c.public+"/mcp", "bob", "list_agents", "{}")
	if _, code := c.whoIs(t, old); code != codes.Unauthenticated {
		t.Errorf("a token with a withdrawn key gives %v", code)
	}
	eventually(t, "the access token expires", func() bool {
		_, code := c.whoIs(t, brief)
		return code == codes.Unauthenticated
	})
}
