package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
	"github.com/shipyard-dev/shipyard/pkg/tool/upstream"
)

// upstreams has a client for each project's upstream, which its versions share.
type upstreams struct{ byKey sync.Map }

func (all *upstreams) close() {
	for _, client := range all.byKey.Range {
		client.(*upstream.Client).Close()
	}
}

// upstreamOf finds a proxied tool's upstream, with the project's grants.
func (r *Runner) upstreamOf(project string, b *bundle.Bundle, tool *bundle.Tool) (*upstream.Client, error) {
	spec := b.Upstreams[slices.IndexFunc(b.Upstreams, func(u bundle.Upstream) bool { return u.Name == tool.Proxy.Upstream })]
	key := exact.String([]any{project, spec})
	client, ok := r.upstreams.byKey.Load(key)
	if !ok {
		fresh, err := upstream.New(spec, func(name string) string { return r.Grants.Lookup(project, name) }, r.ProbeEvery)
		if err != nil {
			return nil, err
		}
		client, _ = r.upstreams.byKey.LoadOrStore(key, fresh)
	}
	return client.(*upstream.Client), nil
}

var _ toolcall.Proxying = (*session)(nil)

func (s *session) Proxy(ctx context.Context, tool *bundle.Tool, arguments string) (*mcp.CallToolResult, error) {
	at, err := s.upstreamOf(s.run.GetProject(), s.bundle, tool)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", outbound.ErrNotSent, err)
	}
	proxied := at.Tool(tool)
	var result *mcp.CallToolResult
	if s.client != nil {
		result, err = s.client.proxy(ctx, proxied, arguments)
	} else {
		result, err = proxied.Call(ctx, arguments, nil)
	}
	s.upstreamDown = errors.Is(err, outbound.ErrNotSent) && proxied.Down()
	return result, err
}
