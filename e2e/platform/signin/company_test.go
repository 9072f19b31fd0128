package signin

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg/pgtest"
)

const webhookSecret = "whsec_dGhlLXNlY3JldC1vZi10aGUtdGVzdHMtd2ViaG9vaw=="

// A company has a provider, a server with desk live, and one service that takes payments and notifications.
type company struct {
	*harness.Server
	public, issuer, dir, outside string
	// variables are those that a bundle needs too.
	variables []string
	live      *pgx.Conn

	mu       sync.Mutex
	received map[string][]received
	mended   bool
}

type received struct {
	Body    string
	Headers map[string]string
}

func (c *company) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	got := received{string(body), map[string]string{}}
	for name := range r.Header {
		got.Headers[name] = r.Header.Get(name)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.received[r.URL.Path] = append(c.received[r.URL.Path], got)
	switch {
	case r.URL.Path == "/pay":
		panic(http.ErrAbortHandler) // So the payment's outcome is unknown.
	case r.URL.Path == "/hook" && len(c.received["/hook"]) == 1:
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.URL.Path == "/moved-secret-path" && !c.mended:
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	}
}

// at is what has arrived at a path, as JSON.
func (c *company) at(path string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	text, _ := json.Marshal(c.received[path])
	return string(text)
}

func giveWhatIsAsked(chat harness.Chat) harness.Answer {
	if strings.HasPrefix(chat.Last("user"), "{") && chat.Step() == 0 {
		return harness.Answer{Tool: "give", Args: chat.Last("user")}
	}
	return harness.Answer{Text: "Hello."}
}

func newCompany(t *testing.T) *company {
	c := &company{dir: harness.Project(t, bank), received: map[string][]received{}}
	public, leadTo := ingress(t)
	provider := node("provider.js", public+"/signin/callback")
	c.public, c.issuer = public, lineOf(t, provider, provider.StdoutPipe)
	outside := httptest.NewServer(c)
	t.Cleanup(outside.Close)
	database := pgtest.URL(t)
	live, err := pgx.Connect(t.Context(), database)
	must(t, err)
	_, err = live.Exec(t.Context(), schema)
	must(t, err)
	c.live, c.outside = live, outside.URL
	c.variables = []string{
		harness.Model(t, giveWhatIsAsked),
		"BANK_DB=" + database, "PAY_URL=" + outside.URL, "SHIPYARD_OIDC_ISSUER=" + c.issuer, "SHIPYARD_OIDC_CALLER=id=customer",
	}
	c.Server = harness.Up(t, append([]string{
		"SHIPYARD_PUBLIC_URL=" + public, "SHIPYARD_GRANTS=bank=BANK_DB,PAY_URL", "SHIPYARD_DRIFT_INTERVAL=500ms",
		"SHIPYARD_OIDC_CLIENT_ID=shipyard", "SHIPYARD_OIDC_CLIENT_SECRET=client-secret",
		"SHIPYARD_OIDC_ROLES=platform=admin; treasury=approver,caller@bank",
		"SHIPYARD_NOTIFY=" + strings.NewReplacer("URL", outside.URL, "SECRET", webhookSecret).Replace(`
- {name: ops, url: "URL/hook", secret: "SECRET"}
- {name: chat, url: "URL/slack", format: slack, events: [approval.waiting]}
- {name: shop, url: "URL/shop", format: slack, project: shop}
- {name: moved, url: "URL/moved-secret-path", format: slack, events: [call.unknown]}`),
	}, c.variables...)...)
	leadTo(c.URL)
	c.Run(t, c.dir, "deploy", "desk").Want(t, 0)
	c.Run(t, c.dir, "deploy", "teller").Want(t, 0)
	return c
}

// ask makes a call that has to wait for approval, and returns its id.
func (c *company) ask(t *testing.T, token, account string) string {
	t.Helper()
	stream, err := c.API(t, token).CallTool(t.Context(), &runnerv1.CallToolRequest{
		Name: "desk", Tool: "give", ArgumentsJson: `{"account": "` + account + `", "amount": 987654}`,
	})
	for err == nil {
		_, err = stream.Recv()
	}
	return c.waiting(t, account)
}

func (c *company) waiting(t *testing.T, account string) string {
	t.Helper()
	waiting, err := c.API(t, harness.AdminToken).ListApprovals(t.Context(), &registryv1.ListApprovalsRequest{})
	for _, call := range waiting.GetCalls() {
		if strings.Contains(call.GetArgumentsJson(), account) {
			return call.GetId()
		}
	}
	t.Fatalf("no call waits: %v", err)
	return ""
}

// The parts share one server, since starting it takes longer than they do.
func TestACompanySignsInAndIsNotified(t *testing.T) {
	if harness.Offline(t, func() { harness.Npm(t, peers()) }) {
		return
	}
	c := newCompany(t)
	t.Run("login", c.testLogin)
	t.Run("the asker", c.testAsker)
	t.Run("access tokens", c.testAccessTokens)
	t.Run("a bundle", c.testBundle)
	t.Run("tokens that expire", c.testExpiry)
	t.Run("notifications", c.testNotifications)
	t.Run("the dashboard", c.testDashboard)
	t.Run("failed deliveries", c.testFailedDeliveries)
	t.Run("new keys", c.testNewKeys)
}
