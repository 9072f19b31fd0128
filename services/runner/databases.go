package runner

import (
	"context"
	"errors"
	"sync"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/livedb"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
)

// databases has a pool for each live URL and each sandbox.
type databases struct {
	mu    sync.Mutex
	byKey map[string]*database
}

type database struct {
	*livedb.Pool
	sandbox bool
}

func (d *database) ping(ctx context.Context) error {
	_, done, err := d.TakeApart(ctx)
	if err == nil {
		done()
	}
	return err
}

var noDatabase = &database{
	Pool: livedb.New(func(context.Context) (string, error) { return "", errors.New("the project has no database") }),
}

// database resolves a version's live URL with the project's grants. With none, it is a sandbox,
// unless the project has no database to make one of.
func (r *Runner) database(v *version) (*database, error) {
	serving, live, project := v.serving, v.Bundle.Database.Live, v.serving.GetProject()
	if live == "" && serving.GetDatabase() != nil && len(serving.GetDatabase().GetFiles()) == 0 && !v.dummy() &&
		!v.Bundle.NeedsDatabase() {
		return noDatabase, nil
	}
	if missing := r.missing(project, bundle.VariablesIn(live)); len(missing) > 0 {
		return nil, notGranted(project, missing...)
	}
	url, err := outbound.Scope{Lookup: func(name string) string { return r.Grants.Lookup(project, name) }}.Expand(live)
	if err != nil {
		return nil, err
	}
	key, locate := url, func(context.Context) (string, error) { return url, nil }
	if url == "" {
		if serving.GetDatabase() == nil {
			return nil, errors.New(
				"it names no live database, and the server has no schema to make a sandbox from; in the project's folder, run: shipyard push",
			)
		}
		request := &twinv1.SandboxRequest{Project: project, Database: serving.GetDatabase()}
		encoded, err := blobs.Encode(request)
		if err != nil {
			return nil, err
		}
		key, locate = "sandbox "+string(encoded), func(ctx context.Context) (string, error) {
			response, err := r.Twins.Sandbox(ctx, request)
			return response.GetUrl(), err
		}
	}
	all := &r.databases
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byKey == nil {
		all.byKey = map[string]*database{}
	}
	if all.byKey[key] == nil {
		all.byKey[key] = &database{livedb.New(locate), url == ""}
	}
	return all.byKey[key], nil
}

func (all *databases) close() {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, d := range all.byKey {
		d.CloseIdle()
	}
}
