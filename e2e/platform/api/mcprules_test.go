package api

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/codes"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/services/mcpgateway"
)

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

// walkTools checks what each token is offered and may call, in both revisions of the protocol.
func walkTools(t *testing.T, s *harness.Server, tokens map[string]string) {
	rules := mcpgateway.Rules()
	if len(rules) == 0 {
		t.Fatal("there are no tools, so this test checks nothing")
	}
	for _, revision := range []string{"2025-11-25", "2026-07-28"} {
		for name, rule := range rules {
			if !slices.Contains(access.Roles, rule) {
				t.Errorf("%s has the rule %q", name, rule)
			}
			for _, who := range []string{noToken, badToken} {
				restAs(
					t,
					s,
					tokens[who],
				).do("POST /mcp", `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "`+name+`"}}`,
					"Content-Type", "application/json", "Accept", "application/json, text/event-stream", "Mcp-Protocol-Version",
					revision).
					want(401)
			}
		}
		for _, role := range access.Roles {
			transport := &mcp.StreamableClientTransport{
				Endpoint:   s.URL + "/mcp",
				HTTPClient: &http.Client{Transport: bearer(tokens[role])},
			}
			client := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil)
			session := must(client.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision}))(t)
			offered := map[string]bool{}
			for tool, err := range session.Tools(t.Context(), nil) {
				if offered[must(tool, err)(t).Name] = true; rules[tool.Name] == "" {
					t.Errorf("%s has no rule", tool.Name)
				}
			}
			for name, rule := range rules {
				result := must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: name}))(t)
				refused := result.IsError && strings.Contains(result.Content[0].(*mcp.TextContent).Text, " role, which token")
				if may := refusal(rule, role) == codes.OK; offered[name] != may || refused == may {
					t.Errorf("%s for a %s in %s: offered is %t and refused is %t", name, role, revision, offered[name], refused)
				}
			}
			_ = session.Close()
		}
	}
}
