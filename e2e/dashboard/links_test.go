package dashboard

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

type asAdmin struct{}

func (asAdmin) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+harness.AdminToken)
	return http.DefaultTransport.RoundTrip(r)
}

func TestLinksInMCPResultsLeadToTheirPages(t *testing.T) {
	t.Parallel()
	s, dir := harness.Up(t), harness.Project(t, bank)
	s.Run(t, dir, "push").Want(t, 0)
	// A page that is given no project shows the first.
	s.Run(t, harness.Project(t, "-- shipyard.yaml --\nname: archive"), "push").Want(t, 0)
	admin, transport := signIn(t, s.URL, harness.AdminToken),
		&sdk.StreamableClientTransport{Endpoint: s.URL + "/mcp", HTTPClient: &http.Client{Transport: asAdmin{}}}
	session := must(sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, nil).Connect(t.Context(), transport, nil))(t)
	defer session.Close()

	const draft = `"agent": {"name": "fresh", "goal": "Greet all.", "profile": "main"}, "scenarios": [{"name": "a", "conversation": [{"user": "Hi"}], "assert": [{"unchanged": "all"}]}],`
	for _, call := range []struct{ tool, arguments, shows string }{
		{"list_library", ``, "Give a credit."},
		{"list_test_packs", ``, "has no packs"},
		{"validate_agent", draft, "teller"},
		{"create_agent", draft, "Greet all."},
		{"deploy_agent", `"name": "teller",`, "v1 is LIVE."},
		{"get_results", `"name": "teller", "scenario": "asks",`, "asks"},
		{"list_agents", ``, "Overview"},
		{"chat_with_agent", `"name": "teller", "message": "A lot please",`, "I have asked."},
		{"list_pending_approvals", ``, "The exact call"},
		{"shipyard_knowledge_add", `"pipeline": "fees", "name": "wires.md", "text": "A wire costs $40.",`, "wires.md"},
	} {
		result := must(
			session.CallTool(
				t.Context(),
				&sdk.CallToolParams{Name: call.tool, Arguments: json.RawMessage(`{` + call.arguments + `"project": "bank"}`)},
			),
		)(
			t,
		)
		text := result.Content[0].(*sdk.TextContent).Text
		links := regexp.MustCompile(`"link":"(.*?)"`).FindAllStringSubmatch(text, -1)
		if len(links) == 0 {
			t.Errorf("%s has no link: %s", call.tool, text)
		}
		for _, link := range links {
			admin.get(strings.TrimPrefix(link[1], s.URL)).want(200, call.shows)
		}
	}
}
