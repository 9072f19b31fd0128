// Package api tests the public API's surfaces as outside programs meet them.
package api

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

const bank = `
-- shipyard.yaml --
name: bank
database: {schema: schema.sql}
profiles:
  main: {model: openai/m}
prices: {openai/m: {input: 1, output: 2}}
-- schema.sql --
create table credits (account text not null, amount numeric not null);
-- tools/tools.yaml --
name: whoami
description: Name the caller.
read_only: true
input: {properties: {id: {type: string}}, required: [id]}
bind: {id: caller.id}
sql: select @id::text as id
---
name: credit
description: Credit the caller.
approval: true
input: {properties: {id: {type: string}, amount: {type: number}}, required: [id, amount]}
bind: {id: caller.id}
sql: insert into credits values (@id, @amount) returning amount
-- agents/teller/agent.yaml --
name: teller
goal: Help.
profile: main
tools: [whoami, credit]
-- agents/teller/scenarios/s.yaml --
` + greets

const greets = "{name: greets, conversation: [{user: hi}], assert: [{unchanged: all}]}\n"

// obedient makes the call that the user spells out, and then says its result.
func obedient(c harness.Chat) harness.Answer {
	if tool, args, ok := strings.Cut(c.Last("user"), " {"); ok && c.Step() == 0 {
		return harness.Answer{Tool: tool, Args: "{" + args}
	}
	return harness.Answer{Text: "Done. " + c.Last("tool")}
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func newToken(t testing.TB, s *harness.Server, token *registryv1.Token) string {
	t.Helper()
	return must(s.API(t, harness.AdminToken).CreateToken(t.Context(), &registryv1.CreateTokenRequest{Token: token}))(t).GetSecret()
}

func roleToken(t testing.TB, s *harness.Server, role string) string {
	t.Helper()
	return newToken(t, s, &registryv1.Token{Name: "a-" + role, Roles: []string{role}})
}

// A restClient speaks as one token, or as none.
type restClient struct {
	t          testing.TB
	url, token string
	http       *http.Client
}

func restAs(t testing.TB, s *harness.Server, token string) restClient {
	return restClient{t, s.URL, token, &http.Client{Timeout: time.Minute}}
}

// open takes a route such as "GET /v1/agents", and headers as names and values.
func (c restClient) open(route, body string, headers ...string) *http.Response {
	c.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request := must(http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(body)))(c.t)
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := c.http.Do(request)
	if err != nil {
		c.t.Fatal(err)
	}
	return response
}

type answer struct {
	t           testing.TB
	route, body string
	status      int
	header      http.Header
}

func (c restClient) do(route, body string, headers ...string) answer {
	c.t.Helper()
	response := c.open(route, body, headers...)
	defer response.Body.Close()
	content := must(io.ReadAll(response.Body))(c.t)
	// The server's JSON has spaces in places that differ from build to build.
	var lines []string
	for line := range strings.Lines(string(content)) {
		if compact, err := json.Marshal(json.RawMessage(line)); err == nil {
			line = string(compact) + "\n"
		}
		lines = append(lines, line)
	}
	return answer{c.t, route, strings.Join(lines, ""), response.StatusCode, response.Header}
}

func (a answer) want(status int, texts ...string) answer {
	a.t.Helper()
	if a.status != status {
		a.t.Fatalf("%s: status %d, want %d\n%.2000s", a.route, a.status, status, a.body)
	}
	for _, text := range texts {
		if !strings.Contains(a.body, text) {
			a.t.Fatalf("%s: the answer lacks %s\n%.2000s", a.route, text, a.body)
		}
	}
	return a
}

// text finds the first string field of a name.
func (a answer) text(field string) string {
	a.t.Helper()
	_, rest, ok := strings.Cut(a.body, `"`+field+`":"`)
	if !ok {
		a.t.Fatalf("%s: the answer has no %s\n%.2000s", a.route, field, a.body)
	}
	value, _, _ := strings.Cut(rest, `"`)
	return value
}

func (a answer) decode(target any) {
	a.t.Helper()
	if err := json.Unmarshal([]byte(a.body), target); err != nil {
		a.t.Fatalf("%s: %v\n%.2000s", a.route, err, a.body)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func runIn(t testing.TB, dir string, command ...string) {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOWORK=off", "CGO_ENABLED=0")
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", command, err, output)
	}
}

func buildExample(t testing.TB, folder string) string {
	t.Helper()
	binary := filepath.Join(t.TempDir(), "example")
	runIn(t, harness.Root, "go", "build", "-o", binary, "./examples/"+folder)
	return binary
}
