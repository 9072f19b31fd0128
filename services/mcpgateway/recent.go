package mcpgateway

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/hashicorp/golang-lru/v2/expirable"
	"github.com/modelcontextprotocol/go-sdk/auth"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
)

const (
	mostRecent = 10_000
	// longestPeek is how much of a request is read to see what it asks for.
	longestPeek = 16 << 10
)

// An admission is what the API said of a token and an endpoint.
type admission struct {
	token    *auth.TokenInfo
	endpoint *endpoint
	project  string
}

// admissions spares a tool's call two requests to the API. That is safe only for a call, which the runner
// checks for itself against the token and the live version. Every other request asks the API first.
type admissions struct {
	recent *expirable.LRU[[sha256.Size]byte, *admission]
}

func newAdmissions(life time.Duration) admissions {
	return admissions{expirable.NewLRU[[sha256.Size]byte, *admission](mostRecent, nil, life)}
}

func admissionKey(r *http.Request) [sha256.Size]byte {
	return sha256.Sum256([]byte(r.URL.Path + "\n" + r.Header.Get("Authorization")))
}

type admittedKey struct{}

// admitted returns nil unless recall found the request's admission.
func admitted(ctx context.Context) *admission {
	found, _ := ctx.Value(admittedKey{}).(*admission)
	return found
}

func (a admissions) recall(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if found, ok := a.recent.Get(admissionKey(r)); ok && callsListedTool(r, found.endpoint.listing.Load()) {
			r = r.WithContext(context.WithValue(r.Context(), admittedKey{}, found))
		}
		next.ServeHTTP(w, r)
	})
}

// callsListedTool leaves the request's body to be read again.
func callsListedTool(r *http.Request, listing *runnerv1.ListToolsResponse) bool {
	if r.Method != http.MethodPost {
		return false
	}
	start, _ := io.ReadAll(io.LimitReader(r.Body, longestPeek)) // The next reader meets the error again.
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start), r.Body), r.Body}
	// Maps match names exactly, as the SDK does, where a struct would take "Method" too.
	var message, params map[string]json.RawMessage
	var name string
	return json.Unmarshal(start, &message) == nil && string(message["method"]) == `"tools/call"` &&
		json.Unmarshal(message["params"], &params) == nil && json.Unmarshal(params["name"], &name) == nil &&
		slices.ContainsFunc(listing.GetTools(), func(tool *runnerv1.OfferedTool) bool {
			return tool.GetAvailable() && (tool.GetName() == name || modelname.ClientName(tool.GetName()) == name)
		})
}
