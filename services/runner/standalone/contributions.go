package standalone

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/bundle/drift"
	"github.com/shipyard-dev/shipyard/pkg/mcp/mcpserve"
	"github.com/shipyard-dev/shipyard/pkg/postgres/livedb"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
)

// A contribution is one kind of content.
type contribution struct {
	kinds []string
	// verify checks what can be checked here, and adds the dependencies whose probes check the rest.
	verify func(*Server) error
	// serve says when an offer of one of its kinds is withheld, and what calls it.
	serve func(*Server, *offer)
}

// contributions are in the order in which their faults are reported: pinned models come first.
var contributions = []contribution{
	{[]string{bundle.KindAgent}, (*Server).verifyAgents, (*Server).serveAgent},
	{[]string{bundle.KindSearch}, (*Server).verifyKnowledge, (*Server).serveTool},
	{
		[]string{bundle.KindSQL, bundle.KindScript, bundle.KindHTTP, bundle.KindBuiltin},
		(*Server).verifyOwnTools,
		(*Server).serveTool,
	},
	{[]string{bundle.KindProxy}, (*Server).verifyProxiedTools, (*Server).serveTool},
}

func (s *Server) contribute() error {
	for _, c := range contributions {
		if err := c.verify(s); err != nil {
			return err
		}
	}
	for _, entry := range s.bundle.Offers() {
		o := &offer{Offer: entry}
		i := slices.IndexFunc(contributions, func(c contribution) bool { return slices.Contains(c.kinds, o.Kind) })
		if i < 0 {
			return fmt.Errorf("this version cannot serve %s, which is of kind %s", o.Name, o.Kind)
		}
		var err error
		if o.definition, err = mcpserve.Define(s.bundle, s.compiled.Toolbox, entry); err != nil {
			return fmt.Errorf("tool %s: %w", o.Name, err)
		}
		contributions[i].serve(s, o)
		s.offers = append(s.offers, o)
	}
	return nil
}

// verifyOwnTools covers the facts of proxied tools' policies too.
func (s *Server) verifyOwnTools() error {
	if !s.bundle.NeedsDatabase() {
		return nil
	}
	url, err := outbound.Scope{Lookup: s.Getenv}.Expand(s.bundle.LiveURL())
	if err != nil {
		return SettingError{err}
	}
	if url == "" {
		// It would mean whichever database the PG variables, or their defaults, name.
		return badSetting("the bundle needs a database, and %s is empty", s.bundle.LiveURL())
	}
	s.pool = livedb.New(func(context.Context) (string, error) { return url, nil })
	s.closers = append(s.closers, s.pool.CloseIdle)
	database := s.dependOn("database", "database", s.probeDatabase)
	for _, t := range s.tools {
		if t.Database {
			t.dependencies = append(t.dependencies, database)
		}
	}
	return nil
}

func (s *Server) probeDatabase(ctx context.Context) finding {
	conn, done, err := s.pool.TakeApart(ctx)
	if errors.Is(err, livedb.ErrBadURL) {
		return finding{down: SettingError{err}, refuses: true}
	}
	if err != nil {
		return finding{down: err}
	}
	defer done()
	refusal, drifted, err := drift.Check(ctx, conn, s.bundle)
	switch {
	case err != nil:
		return finding{down: errors.New("the live database does not answer")}
	case refusal != "":
		return finding{down: errors.New(refusal), refuses: true, drift: drifted}
	}
	return finding{drift: drifted}
}

func (s *Server) serveTool(o *offer) { o.withheld, o.call = s.tools[o.Name].withheld, s.callTool }

func (s *Server) verifyProxiedTools() error {
	for _, spec := range s.bundle.Upstreams {
		client, d, err := s.reachUpstream(spec)
		if err != nil {
			return SettingError{err}
		}
		for _, frozen := range s.bundle.Tools {
			if t := s.tools[frozen.Name]; frozen.Proxy != nil && frozen.Proxy.Upstream == spec.Name {
				if frozen.Proxy.Accepted == nil {
					return fmt.Errorf("proxied tool %s has no accepted definition", frozen.Name)
				}
				t.proxied, t.dependencies = client.Tool(&frozen), append(t.dependencies, d)
			}
		}
	}
	return nil
}
