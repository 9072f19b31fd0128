package mcpserve

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

// The headers by which an application names the caller, and the run.
const (
	CallerHeader = "Shipyard-Caller"
	RunHeader    = "Shipyard-Run"

	longestRunToken = 200
)

// Options describe a server.
type Options struct {
	Name, Version, Instructions string
	// Identify is given nil on stdio. Its error refuses the call.
	Identify func(*mcp.RequestExtra) (Identity, error)
	// Refused, if set, hears of each call that is refused before it reaches the backend.
	Refused func(*Call, error)
}

// A Server is the SDK's, with a backend's tools.
type Server struct{ *mcp.Server }

// Handler is the package's Handler for this server.
func (s *Server) Handler(limits Limits) http.Handler { return Handler(s.Server, limits) }

type server struct {
	Options
	life      context.Context
	backend   Backend
	questions *Questions[int64]
	// listed has the definition of each tool in the list, by name.
	listed atomic.Pointer[map[string]string]
	// ownNames has the project's name for each name that has ever been listed.
	ownNames sync.Map
	// parked has the calls that wait for an answer, by number.
	parked           sync.Map
	numbers, waiting atomic.Int64
}

// New returns a server that follows the backend's tools until ctx ends. Open questions end with it too.
func New(ctx context.Context, backend Backend, options Options) *Server {
	s := &server{Options: options, life: ctx, backend: backend, questions: NewQuestions[int64]()}
	sdk := mcp.NewServer(&mcp.Implementation{Name: options.Name, Version: options.Version}, &mcp.ServerOptions{
		Instructions: options.Instructions,
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{ListChanged: true}},
		SetCacheable: func(_ context.Context, _ mcp.Request, c *mcp.Cacheable) { c.CacheScope = "private" },
	})
	sdk.AddReceivingMiddleware(Without("prompts/", "resources/", "logging/"), s.hearUnlisted, eitherSpelling)
	listed, changed := s.list(sdk, nil)
	go func() {
		for {
			select {
			case <-changed:
				listed, changed = s.list(sdk, listed)
			case <-ctx.Done():
				return
			}
		}
	}()
	return &Server{sdk}
}

// Without refuses the methods of features that a server does not declare, which the SDK would answer.
func Without(prefixes ...string) mcp.Middleware {
	return func(next mcp.MethodHandler) mcp.MethodHandler {
		return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
			if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(method, prefix) }) {
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "this server does not offer " + method}
			}
			return next(ctx, method, request)
		}
	}
}

// ErrUnlisted is why a call is refused whose tool is not in the list.
var ErrUnlisted = errors.New("there is no such tool, or it is not available right now")

// hearUnlisted sees the calls that the SDK refuses by itself.
func (s *server) hearUnlisted(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		result, err := next(ctx, method, request)
		if asked, ok := request.(*mcp.CallToolRequest); ok && err != nil && asked.Params != nil && s.Refused != nil {
			if _, listed := (*s.listed.Load())[modelname.ClientName(asked.Params.Name)]; !listed {
				call, _ := s.callOf(asked) // It is refused whoever made it.
				if own, ok := s.ownNames.Load(call.Tool); ok {
					call.Tool = own.(string)
				}
				s.Refused(call, ErrUnlisted)
			}
		}
		return result, err
	}
}

// list brings the SDK's tools up to date. It takes and returns their definitions by name.
func (s *server) list(sdk *mcp.Server, before map[string]string) (map[string]string, <-chan struct{}) {
	tools, changed := s.backend.Tools()
	now := map[string]string{}
	for _, own := range tools {
		tool := forClients(own)
		s.ownNames.Store(tool.Name, own.Name)
		if definition := exact.String(tool); definition == before[tool.Name] || s.add(sdk, tool, own.Name) {
			now[tool.Name] = definition
		}
	}
	s.listed.Store(&now)
	for name := range before {
		if now[name] == "" {
			sdk.RemoveTools(name)
		}
	}
	return now, changed
}

// add survives a schema that the SDK refuses, which it does by a panic.
func (s *server) add(sdk *mcp.Server, tool *mcp.Tool, ownName string) (added bool) {
	defer func() {
		if !added {
			slog.Error("a tool cannot be offered over MCP", "tool", tool.Name, "cause", recover())
		}
	}()
	sdk.AddTool(tool, func(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		request.Params.Name = ownName
		return s.handle(ctx, request)
	})
	return true
}

func sessionRun(id string) string { return "session " + id }

func runOf(request *mcp.CallToolRequest) (string, error) {
	if request.Extra == nil {
		return sessionRun("stdio"), nil
	}
	switch token := request.Extra.Header.Get(RunHeader); {
	case len(token) > longestRunToken:
		return "", fmt.Errorf("%s is longer than the limit of %d bytes", RunHeader, longestRunToken)
	case token != "":
		return "token " + token, nil
	case request.Session != nil && request.Session.ID() != "":
		return sessionRun(request.Session.ID()), nil
	}
	return "", nil
}

func (s *server) callOf(request *mcp.CallToolRequest) (*Call, error) {
	who, err := s.Identify(request.Extra)
	run, runErr := runOf(request)
	return &Call{Identity: who, Tool: request.Params.Name, Arguments: Arguments(request), Run: run, Extra: request.Extra},
		errors.Join(err, runErr)
}

func (s *server) handle(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	call, err := s.callOf(request)
	if err != nil {
		if s.Refused != nil {
			s.Refused(call, err)
		}
		return Failure(err.Error()), nil
	}
	asker := call.Principal + "\n" + call.Caller + "\n" + call.Run
	if request.Params.RequestState != "" {
		return s.resume(ctx, request, asker)
	}
	if request.Params.GetProgressToken() != nil {
		call.Progress = leg{ctx, request}.progress
	}
	switch revision, _ := request.Params.Meta[mcp.MetaKeyProtocolVersion].(string); {
	case !canAsk(request):
		call.Ask = func(Question) error { return ErrCannotAsk }
	case revision >= firstStateless:
		return s.fly(ctx, request, call, asker), nil
	default:
		call.Ask = func(q Question) error { return s.elicit(ctx, request.Session, q) }
	}
	return s.call(ctx, call), nil
}

// call recovers, because the SDK runs it outside net/http's recovery.
func (s *server) call(ctx context.Context, call *Call) (result *mcp.CallToolResult) {
	defer func() {
		if cause := recover(); cause != nil {
			slog.Error("an MCP tool panicked", "tool", call.Tool, "cause", cause, "stack", string(debug.Stack()))
			result = Failure("the server had an internal error")
		}
	}()
	growStack(0)
	result, err := s.backend.Call(ctx, call)
	if err != nil {
		return Failure(err.Error())
	}
	return result
}

// growStack makes room for a whole call at once. The SDK starts a goroutine for each request, and Go would
// double its stack several times, with ever more frames to move.
//
//go:noinline
func growStack(at int) byte {
	var room [16 << 10]byte
	return room[at]
}

// elicit asks within a session.
func (s *server) elicit(ctx context.Context, session *mcp.ServerSession, q Question) error {
	ctx, cancel := context.WithTimeout(ctx, QuestionLife)
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()
	answer, err := session.Elicit(ctx, q.form())
	switch {
	case ctx.Err() != nil:
		return ErrExpired
	case err != nil:
		return fmt.Errorf("nothing was changed: the client could not ask the person: %w", err)
	}
	return verdict(answer)
}
