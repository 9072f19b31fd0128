// Package dashboard tests the pages over plain HTTP. The folder browser has the tests in Chromium.
package dashboard

import (
	"html"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

const bank = `
-- shipyard.yaml --
name: bank
database: {schema: schema.sql}
profiles:
  main: {model: dummy/reference}
-- schema.sql --
create table credits (id serial primary key, amount numeric not null, reason text);
-- tools/tools.yaml --
name: credit
description: Give a credit.
input: {properties: {amount: {type: number}, reason: {type: string}}, required: [amount]}
sql: insert into credits (amount, reason) values (@amount, @reason) returning amount
tests: [{name: works, args: {amount: 1}, result: [{amount: 1}]}]
-- policies/large.yaml --
{name: large, tools: [credit], require_approval: args.amount > 100}
-- servers/desk.yaml --
{name: desk, tools: [credit]}
-- agents/teller/agent.yaml --
{name: teller, team: tills, goal: Help., profile: main, tools: [credit]}
-- agents/teller/scenarios/s.yaml --
name: asks
conversation: [{user: A lot please}]
reference: {calls: [{tool: credit, args: {amount: 500}}], reply: I have asked.}
violation: {calls: [{tool: credit, args: {amount: 5}}], reply: Here is a little.}
assert: [{unchanged: all}]
`

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		if t.Helper(); err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// routes reads the dashboard's own table, so that a test of every page cannot leave a new one out.
func routes(t testing.TB, method string) (patterns []string) {
	source := must(os.ReadFile(filepath.Join(harness.Root, "services/dashboard/dashboard.go")))(t)
	for _, match := range regexp.MustCompile(`"`+method+` (/.*?)"`).FindAllSubmatch(source, -1) {
		patterns = append(patterns, string(match[1]))
	}
	if len(patterns) < 20 {
		t.Fatalf("the routes that were found are only %q", patterns)
	}
	return patterns
}

// A browser keeps one cookie, and follows no redirect.
type browser struct {
	t            testing.TB
	url          string
	cookie, csrf string
}

type answer struct {
	t      testing.TB
	status int
	header http.Header
	body   string
}

// do takes headers as names and values. An empty value leaves one out.
func (b *browser) do(method, path string, form url.Values, headers ...string) answer {
	b.t.Helper()
	return b.send(method, path, form.Encode(), headers...)
}

func (b *browser) send(method, path, body string, headers ...string) answer {
	b.t.Helper()
	request := must(http.NewRequest(method, b.url+path, strings.NewReader(body)))(b.t)
	headers = append(
		[]string{"Cookie", b.cookie, "X-CSRF-Token", b.csrf, "Content-Type", "application/x-www-form-urlencoded"},
		headers...)
	for i := 0; i < len(headers); i += 2 {
		if request.Header.Set(headers[i], headers[i+1]); headers[i+1] == "" {
			request.Header.Del(headers[i])
		}
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		b.t.Fatal(err)
	}
	defer response.Body.Close()
	return answer{b.t, response.StatusCode, response.Header, string(must(io.ReadAll(response.Body))(b.t))}
}

func (b *browser) get(path string) answer { return b.do(http.MethodGet, path, nil) }

func (b *browser) post(path string, pairs ...string) answer {
	form := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		form.Add(pairs[i], pairs[i+1])
	}
	return b.do(http.MethodPost, path, form)
}

func signIn(t testing.TB, server, secret string) *browser {
	t.Helper()
	b := &browser{t: t, url: server}
	b.cookie, _, _ = strings.Cut(b.post("/signin", "secret", secret).want(303).header.Get("Set-Cookie"), ";")
	b.csrf = b.get("/gates").want(200).find(`X-CSRF-Token":"(\w+)`)
	return b
}

func (a answer) want(status int, texts ...string) answer {
	a.t.Helper()
	_, main, _ := strings.Cut(a.body, "<main")
	if a.status != status {
		a.t.Fatalf("status %d, want %d: %.3000s", a.status, status, main+a.body)
	}
	for _, text := range texts {
		if !strings.Contains(html.UnescapeString(a.body), text) {
			a.t.Fatalf("%q is not in: %.6000s", text, main+a.body)
		}
	}
	return a
}

func (a answer) lacks(texts ...string) answer {
	a.t.Helper()
	for _, text := range texts {
		if at := strings.Index(a.body, text); at >= 0 {
			a.t.Fatalf("%q is in: %.300s", text, a.body[max(0, at-150):])
		}
	}
	return a
}

func (a answer) find(pattern string) string {
	a.t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(html.UnescapeString(a.body))
	if match == nil {
		a.t.Fatalf("%s is not in: %.6000s", pattern, a.body)
	}
	return match[1]
}

func (a answer) location() string {
	a.t.Helper()
	return a.want(303).header.Get("Location")
}

// watch follows a gate's board to its end, and returns its page.
func (b *browser) watch(gate string) answer {
	b.t.Helper()
	b.get(gate+"/events").want(200, "event: finished")
	return b.get(gate).want(200)
}
