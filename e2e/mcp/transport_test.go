package mcp

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const (
	initialize = `{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}}`
	ping       = `{"jsonrpc": "2.0", "id": 2, "method": "ping"}`
)

func send(t *testing.T, server *harness.Server, method, body string, all ...headers) (int, http.Header) {
	t.Helper()
	request, err := http.NewRequest(method, server.URL+"/mcp", strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	for _, h := range append(all, headers{"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}) {
		for name, value := range h {
			request.Header.Set(name, value)
		}
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, response.Body)
	return response.StatusCode, response.Header
}

func wantStatus(t *testing.T, server *harness.Server, want int, method, body string, all ...headers) http.Header {
	t.Helper()
	got, header := send(t, server, method, body, all...)
	if got != want {
		t.Fatalf("status %d, want %d", got, want)
	}
	return header
}

// eventually opens a session as soon as there is a place for one.
func eventually(t *testing.T, server *harness.Server, token headers) headers {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if status, header := send(t, server, http.MethodPost, initialize, token); status == http.StatusOK {
			return headers{"Mcp-Session-Id": header.Get("Mcp-Session-Id")}
		}
	}
	t.Fatal("no session could be opened")
	return nil
}

func TestTokensOriginsAndSessions(t *testing.T) {
	t.Parallel()
	server := harness.Up(t, "SHIPYARD_PUBLIC_URL=https://shipyard.test:443/platform", "SHIPYARD_MCP_SESSIONS_PER_TOKEN=2")
	admin, post := bearer(harness.AdminToken), http.MethodPost
	for _, revision := range revisions {
		speaks := headers{"Mcp-Protocol-Version": revision}
		for _, token := range []headers{nil, bearer("unknown"), bearer("é")} {
			header := wantStatus(t, server, 401, post, ping, speaks, token)
			if !strings.HasPrefix(header.Get("WWW-Authenticate"), "Bearer") {
				t.Errorf("a 401 has no challenge: %v", header)
			}
		}
		for _, origin := range []string{"https://other.test", "http://shipyard.test", "null"} {
			wantStatus(t, server, 403, post, ping, speaks, admin, headers{"Origin": origin})
		}
	}
	wantStatus(t, server, 413, post, initialize+strings.Repeat(" ", 4<<20), admin)

	viewer := bearer(server.Token(t, "vi", "--role", "viewer"))
	first := headers{
		"Mcp-Session-Id": wantStatus(
			t,
			server,
			200,
			post,
			initialize,
			viewer,
			headers{"Origin": "https://shipyard.test"},
		).Get("Mcp-Session-Id"),
	}
	wantStatus(t, server, 200, post, initialize, viewer, headers{"Origin": server.URL})
	wantStatus(t, server, 429, post, initialize, viewer)
	wantStatus(t, server, 200, post, initialize, admin)
	wantStatus(t, server, 200, post, ping, viewer, first)
	wantStatus(t, server, 403, post, ping, admin, first)
	wantStatus(t, server, 204, http.MethodDelete, "", viewer, first)
	third := eventually(t, server, viewer)
	server.Run(t, server.Home, "tokens", "revoke", "vi").Want(t, 0)
	wantStatus(t, server, 401, post, ping, viewer, third)

	views := []string{
		"get_results", "get_run", "list_agents", "list_library", "list_pending_approvals", "list_test_packs",
		"shipyard_knowledge_list", "shipyard_knowledge_search", "shipyard_knowledge_suggest", "shipyard_list_servers",
		"shipyard_list_shippable", "shipyard_status", "shipyard_targets",
	}
	offers := map[string][]string{
		"viewer": views, "caller": {"chat_with_agent"}, "approver": append([]string{"decide_approval"}, views...),
		"deployer": append([]string{
			"create_agent", "deploy_agent", "explore", "generate_scenarios", "rollback_agent", "validate_agent",
			"shipyard_validate", "shipyard_ship", "shipyard_logs", "shipyard_knowledge_add", "shipyard_knowledge_remove",
			"shipyard_knowledge_status", "shipyard_draft_tool", "shipyard_test_tool", "shipyard_publish_tool",
		}, views...),
	}
	all := slices.Concat(offers["caller"], offers["approver"], offers["deployer"])
	for role, want := range offers {
		token := bearer(server.Token(t, role, "--role", role))
		for _, revision := range revisions {
			c := connect(t, server, revision, token, nil)
			list, err := c.ListTools(t.Context(), nil)
			if err != nil || revision == with2026 && list.CacheScope != "private" {
				t.Fatalf("%v %+v", err, list)
			}
			var got []string
			for _, tool := range list.Tools {
				got = append(got, tool.Name)
			}
			if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
				t.Errorf("a %s is offered %v", role, got)
			}
			for _, name := range all {
				if !slices.Contains(want, name) {
					c.refused(name, `{}`, "role, which token")
				}
			}
		}
	}
}

func TestAnIdleSessionEnds(t *testing.T) {
	t.Parallel()
	server, admin := harness.Up(t, "SHIPYARD_MCP_SESSIONS_PER_TOKEN=1", "SHIPYARD_MCP_SESSION_IDLE=200ms"),
		bearer(harness.AdminToken)
	first := eventually(t, server, admin)
	eventually(t, server, admin)
	wantStatus(t, server, 404, http.MethodPost, ping, admin, first)
}
