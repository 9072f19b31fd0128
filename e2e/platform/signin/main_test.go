// Package signin tests sign-in and notifications against others' programs: the provider oidc-provider, the official
// TypeScript MCP client and the Standard Webhooks library.
package signin

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

const schema = "create table credits (account text not null, amount integer not null);"

const bank = `
-- shipyard.yaml --
name: bank
database: {schema: schema.sql, live: "${BANK_DB}"}
profiles: {main: {model: openai/m}}
prices: {openai/m: {input: 1, output: 1}}
-- schema.sql --
` + schema + `
-- tools/tools.yaml --
name: mine
description: Say whose account this is.
read_only: true
input: {type: object, properties: {id: {type: string}}, required: [id]}
bind: {id: caller.id}
sql: select 'account ' || @id::text as whose
tests: [{name: works, caller: {id: A}, args: {}, result: [{whose: account A}]}]
---
name: give
description: Give a credit.
input: {type: object, properties: {account: {type: string}, amount: {type: integer}}, required: [account, amount]}
sql: insert into credits values (@account, @amount) returning amount
tests: [{name: works, args: {account: A, amount: 1}, result: [{amount: 1}]}]
---
name: pay
description: Pay through the payment service.
input: {type: object, properties: {amount: {type: integer}}, required: [amount]}
http: {method: POST, url: "${PAY_URL}/pay", body: {amount: "{{amount}}"}}
twin: {result: {paid: true}}
tests: [{name: works, args: {amount: 1}, result: {paid: true}}]
-- policies/large.yaml --
name: large
tools: [give]
require_approval: args.amount > 25
-- servers/desk.yaml --
name: desk
tools: [mine, give, pay]
agents: [teller]
-- agents/teller/agent.yaml --
{name: teller, goal: Help., profile: main, tools: [give]}
-- agents/teller/scenarios/s.yaml --
{name: greets, conversation: [{user: hi}], assert: [{unchanged: all}], reference: {reply: Hello.}}
`

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t testing.TB, got string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in: %.3000s", want, got)
		}
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("it never happened that " + what)
		}
	}
}

func peers() string { return filepath.Join(harness.Root, "e2e/platform/signin/peers") }

func node(script string, args ...string) *exec.Cmd {
	return exec.Command("node", append([]string{filepath.Join(peers(), "dist", script)}, args...)...)
}

// lineOf starts a program that ends with the test, and returns the first line on a pipe of it that has an address.
func lineOf(t testing.TB, cmd *exec.Cmd, pipe func() (io.ReadCloser, error)) string {
	t.Helper()
	out, err := pipe()
	must(t, err)
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	said := ""
	for lines := bufio.NewScanner(out); lines.Scan(); said += lines.Text() {
		if strings.HasPrefix(lines.Text(), "http://") {
			return lines.Text()
		}
	}
	t.Fatalf("%v printed no address: %s", cmd.Args, said)
	return ""
}

// ingress is a public URL that is known before its server has a port.
func ingress(t testing.TB) (public string, leadTo func(server string)) {
	var target atomic.Pointer[url.URL]
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target.Load())
		r.Out.Host = r.In.Host
	}})
	t.Cleanup(proxy.Close)
	return proxy.URL, func(server string) {
		parsed, err := url.Parse(server)
		must(t, err)
		target.Store(parsed)
	}
}

// A browser keeps cookies, and tells the provider who its person is.
type browser struct {
	person string
	jar    http.CookieJar
}

func newBrowser(person string) browser {
	jar, _ := cookiejar.New(nil) // It does not fail.
	return browser{person, jar}
}

func (b browser) open(t testing.TB, address string) (code int, page string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, address, nil)
	must(t, err)
	request.Header.Set("X-Person", b.person)
	response, err := (&http.Client{Jar: b.jar}).Do(request)
	must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(body)
}

// connect has the official client find the provider, sign a person in and call a tool.
func connect(t testing.TB, endpoint, person, tool, arguments string) (token, result string) {
	t.Helper()
	var log strings.Builder
	cmd := node("client.js", endpoint, person, tool, arguments)
	cmd.Stderr = &log
	out, err := cmd.Output()
	var got struct{ Token, Result string }
	if err != nil || json.Unmarshal(out, &got) != nil {
		t.Fatalf("%v: %s%s", err, out, &log)
	}
	return got.Token, got.Result
}

// ping sends a token to an MCP endpoint.
func ping(t testing.TB, endpoint, token string) (code int, challenge string) {
	t.Helper()
	const hello = `{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18",
		"capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}}`
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, endpoint, strings.NewReader(hello))
	must(t, err)
	request.Header = http.Header{
		"Authorization": {"Bearer " + token}, "Content-Type": {"application/json"},
		"Accept": {"application/json, text/event-stream"},
	}
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	return response.StatusCode, response.Header.Get("WWW-Authenticate")
}
