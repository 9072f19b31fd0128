package runner

import (
	"slices"
	"sync"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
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
