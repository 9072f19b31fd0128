package upstream_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/tool/upstream"
)

// A till is an upstream that keeps sessions, and forgets them when it restarts.
type till struct {
	handler atomic.Pointer[mcp.StreamableHTTPHandler]
	charges atomic.Int32
}

func (u *till) restart(instructions string) {
	server := mcp.NewServer(&mcp.Implementation{Name: "till"}, &mcp.ServerOptions{Instructions: instructions})
	server.AddTool(&mcp.Tool{Name: "charge", InputSchema: json.RawMessage(`{"type":"object"}`)},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			u.charges.Add(1)
			return &mcp.CallToolResult{}, nil
		})
	u.handler.Store(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
}

func TestAWriteGoesOnceToAnUpstreamThatHasRestarted(t *testing.T) {
	for name, tc := range map[string]struct {
		before, after, refusal string
		// stored means that the bundle is from before instructions were accepted.
		stored bool
	}{
		"the same instructions": {before: "In cents.", after: "In cents."},
		"other instructions":    {before: "In cents.", after: "In dollars.", refusal: "changed its instructions"},
		"new instructions":      {after: "In dollars.", refusal: "changed its instructions"},
		"a stored bundle":       {before: "In cents.", after: "In cents.", stored: true},
	} {
		t.Run(name, func(t *testing.T) {
			u := &till{}
			u.restart(tc.before)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				u.handler.Load().ServeHTTP(w, r)
			}))
			defer server.Close()
			client, err := upstream.New(bundle.Upstream{Name: "till", URL: server.URL}, nil, time.Hour)
			if err != nil {
				t.Fatal(err)
			}
			defer client.Close()
			accepted, err := client.Refresh(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			proxy := &bundle.Proxy{Tool: "charge", Accepted: json.RawMessage(accepted["charge"])}
			if !tc.stored {
				proxy.Instructions = upstream.InstructionsIn(accepted)
			}
			u.restart(tc.after)
			_, err = client.Tool(&bundle.Tool{Body: bundle.Body{Proxy: proxy}}).Call(t.Context(), "{}", nil)
			if charges := u.charges.Load(); tc.refusal == "" && (err != nil || charges != 1) ||
				tc.refusal != "" && (err == nil || !strings.Contains(err.Error(), tc.refusal) || charges != 0) {
				t.Errorf("%d charges, and %v", charges, err)
			}
		})
	}
}
