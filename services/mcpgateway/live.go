package mcpgateway

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/infra/version"
	"github.com/shipyard-dev/shipyard/pkg/mcp/mcpserve"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
)

// followEvery is how often a request that stays open looks for a changed list or a revoked token.
const followEvery = time.Second

// Live serves what is live under the path's name, and project if it has one. Its streams end with ctx.
func Live(ctx context.Context, conn grpc.ClientConnInterface, cfg Config) http.Handler {
	g := &gateway{Config: cfg, conn: conn}
	var endpoints sync.Map
	known := newAdmissions(followEvery)
	return known.recall(g.guard(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := auth.TokenInfoFromContext(r.Context())
		api := token.Extra["identity"].(identity).api
		request := &runnerv1.ListToolsRequest{Project: r.PathValue("project"), Name: r.PathValue("name")}
		found := admitted(r.Context())
		if found == nil {
			listing, err := api.ListTools(r.Context(), request)
			if err != nil {
				refuse(w, err)
				return
			}
			stored, _ := endpoints.LoadOrStore(listing.GetProject()+"/"+request.GetName(), &endpoint{name: request.GetName()})
			found = &admission{token, stored.(*endpoint), listing.GetProject()}
			found.endpoint.offer(ctx, cfg, listing)
			known.recent.Add(admissionKey(r), found)
		}
		e := found.endpoint
		request.Project = found.project

		open, end := context.WithCancel(r.Context())
		defer end()
		defer time.AfterFunc(followEvery, func() {
			for ; open.Err() == nil; time.Sleep(followEvery) {
				switch listing, err := api.ListTools(open, request); status.Code(err) {
				case codes.OK:
					e.offer(ctx, cfg, listing)
				case codes.Unauthenticated, codes.PermissionDenied:
					end()
				default:
				}
			}
		}).Stop()
		e.handler.ServeHTTP(w, r.WithContext(open))
	})))
}

func refuse(w http.ResponseWriter, err error) {
	code, known := map[codes.Code]int{
		codes.NotFound: http.StatusNotFound, codes.PermissionDenied: http.StatusForbidden,
		codes.InvalidArgument: http.StatusBadRequest,
	}[status.Code(err)]
	if !known {
		w.Header().Set("Retry-After", "5")
		code = http.StatusServiceUnavailable
	}
	http.Error(w, status.Convert(err).Message(), code)
}

// An endpoint is a live name, through all its versions. It is a mcpserve.Backend.
type endpoint struct {
	name    string
	listing atomic.Pointer[runnerv1.ListToolsResponse]
	mu      sync.Mutex
	handler http.Handler
	changed chan struct{}
}

// offer returns once clients would be given the listing.
func (e *endpoint) offer(ctx context.Context, cfg Config, listing *runnerv1.ListToolsResponse) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch before := e.listing.Swap(listing); {
	case before == nil:
		e.changed = make(chan struct{})
		server := mcpserve.New(
			ctx,
			e,
			mcpserve.Options{Name: e.name, Version: version.Version, Instructions: listing.GetDescription(), Identify: identifyCaller},
		)
		e.handler = server.Handler(
			mcpserve.Limits{SessionsPerToken: cfg.SessionsPerToken, SessionIdle: cfg.SessionIdle, Streams: ctx},
		)
	case !proto.Equal(before, listing):
		// The second signal is taken only when the work of the first is done.
		for range 2 {
			select {
			case e.changed <- struct{}{}:
			case <-ctx.Done():
			}
		}
	}
}

// identifyCaller leaves it to the API to say whether the token may name one.
func identifyCaller(extra *mcp.RequestExtra) (mcpserve.Identity, error) {
	return mcpserve.Identity{
		Principal: extra.TokenInfo.UserID,
		Caller:    strings.Join(extra.Header.Values(mcpserve.CallerHeader), ","),
	}, nil
}

func (e *endpoint) Tools() (tools []*mcp.Tool, changed <-chan struct{}) {
	for _, offered := range e.listing.Load().GetTools() {
		// The schemas stay as they are written, so that no number in them passes through a float.
		var schemas struct{ InputSchema, OutputSchema json.RawMessage }
		tool, text := &mcp.Tool{}, []byte(offered.GetDefinitionJson())
		if offered.GetAvailable() && json.Unmarshal(text, tool) == nil && json.Unmarshal(text, &schemas) == nil {
			if tool.InputSchema = schemas.InputSchema; schemas.OutputSchema != nil {
				tool.OutputSchema = schemas.OutputSchema
			}
			tools = append(tools, tool)
		}
	}
	return tools, e.changed
}
