// Package standalone serves one verified bundle with no platform behind it. It gives the engine of package
// serve its store, its transports and its audit log.
package standalone

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"golang.org/x/sync/semaphore"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/mcp/mcpserve"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/livedb"
	"github.com/shipyard-dev/shipyard/pkg/serve"
	"github.com/shipyard-dev/shipyard/pkg/tool/mask"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
	"github.com/shipyard-dev/shipyard/pkg/tool/upstream"
	"github.com/shipyard-dev/shipyard/services/runner/internal/state"
)

const (
	mostCalls = 2048
	// drainLimit is how long the calls under way may go on after a stop. Docker kills at 10 s.
	drainLimit   = 7 * time.Second
	closingLimit = time.Second
)

// A Server is a bundle that is being served. It is a mcpserve.Backend.
type Server struct {
	Config
	// MCP serves any transport.
	MCP *mcpserve.Server

	bundle   *bundle.Bundle
	report   *gatev1.Report
	compiled *serve.Compiled
	mask     *mask.Mask
	started  time.Time
	// work is the context of tool calls, which outlast their clients: a write that is cut off is unknown.
	work    context.Context
	endWork func()
	calls   *semaphore.Weighted
	closers []func()

	// The contributions fill these in, and they do not change afterwards.
	tools        map[string]*tool
	offers       []*offer
	dependencies []*dependency
	pool         *livedb.Pool
	router       Router
	models       map[string]*dependency

	changed atomic.Pointer[chan struct{}]
	engine  *serve.Engine
	// state is nil if the bundle needs none.
	state     *state.Store
	processID string
	// deployment keeps the runs of this server from those of others that share its state.
	deployment string
	audit      *audit
}

// A tool is one of the bundle's, whether clients or only agents call it.
type tool struct {
	toolcall.Needs
	dependencies []*dependency
	proxied      *upstream.Tool
}

// withheld says why the tool cannot be called now, or is nil.
func (t *tool) withheld() error {
	for _, d := range t.dependencies {
		if err := d.down(); err != nil {
			return err
		}
	}
	if t.proxied != nil {
		return t.proxied.Withheld()
	}
	return nil
}

// An offer is a tool as clients see it.
type offer struct {
	bundle.Offer
	definition *mcp.Tool
	withheld   func() error
	call       func(context.Context, *mcpserve.Call) (*mcp.CallToolResult, error)
}

// Start runs the checks that follow attest.Verify, and serves until ctx ends. Then call Close.
func Start(ctx context.Context, cfg Config, b *bundle.Bundle, report *gatev1.Report) (_ *Server, err error) {
	s := &Server{
		Config:    cfg,
		bundle:    b,
		report:    report,
		started:   time.Now(),
		processID: serve.NewID(),
		tools:     map[string]*tool{},
		calls:     semaphore.NewWeighted(mostCalls),
	}
	s.work, s.endWork = context.WithCancel(context.WithoutCancel(ctx))
	s.changed.Store(new(make(chan struct{})))
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	for _, step := range []func() error{s.refuseDummies, s.checkVariables, s.compile, s.checkCaller, s.contribute, s.startEngine, s.openAudit} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	if err := s.watchDependencies(ctx); err != nil {
		return nil, err
	}
	if s.state != nil {
		go s.sweep(ctx)
	}
	s.MCP = mcpserve.New(ctx, s, mcpserve.Options{
		Name: b.Server.Name, Version: b.Server.Version, Instructions: b.Server.Description, Identify: s.identify,
		Refused: s.logRefusal,
	})
	return s, nil
}

func (s *Server) checkVariables() error {
	var missing []string
	for _, variable := range s.bundle.Variables(s.bundle.LiveURL()) {
		if variable.Required && s.Getenv(variable.Name) == "" {
			missing = append(missing, variable.Name)
		}
	}
	if len(missing) > 0 {
		return badSetting("the bundle needs variables that are not set: %s", strings.Join(missing, ", "))
	}
	return nil
}

func (s *Server) compile() (err error) {
	if s.compiled, err = serve.Compile(s.bundle); err != nil {
		return err
	}
	s.mask = s.compiled.Mask
	for _, t := range s.bundle.Tools {
		s.tools[t.Name] = &tool{Needs: s.compiled.Needs[t.Name]}
	}
	return nil
}

func (s *Server) checkCaller() error {
	i := slices.IndexFunc(s.bundle.Tools, func(t bundle.Tool) bool { return s.tools[t.Name].Caller })
	if i < 0 || s.Caller != "" || !s.Stdio && (s.SpeaksForCallers || len(s.SignIn.Caller) > 0) {
		return nil
	}
	return badSetting("tool %s needs a caller, and nothing says who that is; set SHIPYARD_CALLER, or, for HTTP alone, "+
		"SHIPYARD_MCP_SPEAKS_FOR_CALLERS=1 to take it from each request's %s header", s.bundle.Tools[i].Name,
		mcpserve.CallerHeader)
}

func (s *Server) identify(request *mcp.RequestExtra) (who mcpserve.Identity, err error) {
	who.Caller = s.Caller
	if request == nil {
		return who, nil
	}
	person := personOf(request)
	if who.Principal = person.GetName(); person != nil && len(s.SignIn.Caller) > 0 {
		who.Caller = person.GetCallerJson()
	}
	switch named := request.Header.Values(mcpserve.CallerHeader); {
	case len(named) == 0:
	case person != nil:
		err = fmt.Errorf("a person's access token cannot send the %s header", mcpserve.CallerHeader)
	case !s.SpeaksForCallers:
		err = fmt.Errorf("this server takes no %s header, because SHIPYARD_MCP_SPEAKS_FOR_CALLERS is not 1", mcpserve.CallerHeader)
	default:
		who.Caller, err = parseCaller(mcpserve.CallerHeader, strings.Join(named, ","))
	}
	return who, err
}

// Tools implements mcpserve.Backend.
func (s *Server) Tools() (tools []*mcp.Tool, changed <-chan struct{}) {
	changed = *s.changed.Load()
	for _, o := range s.offers {
		if o.withheld() == nil {
			tools = append(tools, o.definition)
		}
	}
	return tools, changed
}

func (s *Server) announce() { close(*s.changed.Swap(new(make(chan struct{})))) }

// Call implements mcpserve.Backend.
func (s *Server) Call(ctx context.Context, call *mcpserve.Call) (*mcp.CallToolResult, error) {
	o, refusal := s.offer(call.Tool), errBusy
	if o == nil || o.withheld() != nil {
		refusal = mcpserve.ErrUnlisted
	} else if s.calls.TryAcquire(1) {
		defer s.calls.Release(1)
		return o.call(ctx, call)
	}
	s.logRefusal(call, refusal)
	return nil, refusal
}

var errBusy = fmt.Errorf("nothing was changed: the server is stopping, or is at its limit of %d calls at once", mostCalls)

func (s *Server) offer(name string) *offer {
	if i := slices.IndexFunc(s.offers, func(o *offer) bool { return o.Name == name }); i >= 0 {
		return s.offers[i]
	}
	return nil
}

// Close lets the calls under way finish, for a while, and flushes the audit log.
func (s *Server) Close() {
	cutOff := time.AfterFunc(drainLimit, s.endWork)
	defer cutOff.Stop()
	ctx, cancel := context.WithTimeout(context.Background(), drainLimit+closingLimit)
	defer cancel()
	_ = s.calls.Acquire(ctx, mostCalls) // A call that ignores its end cannot be waited for.
	s.endWork()
	if s.audit != nil {
		s.audit.flush()
	}
	closed := make(chan struct{})
	go func() {
		var all sync.WaitGroup
		for _, closer := range append(s.closers, toolcall.Close) {
			all.Go(closer)
		}
		all.Wait()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(closingLimit):
	}
}
