// Package runner serves live bundles against live databases. It keeps nothing: a run's state is in
// the registry, and every write is recorded there before it happens.
package runner

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

const callHandlers = 16

// Config holds the runner's settings and the services that it calls.
type Config struct {
	Grants Grants
	// ProbeEvery is how long a finding about a dependency stands.
	ProbeEvery time.Duration
	// RunWindow is how far back a call with no run key counts its caller's others.
	RunWindow time.Duration
	Bus       *bus.Bus
	Store     *blobs.Store
	Records   registryv1.RecordServiceClient
	Router    modelv1.ModelRouterServiceClient
	Twins     twinv1.TwinPoolServiceClient
}

// A Runner implements the chat and tool APIs and its own internal one, and carries out approved calls.
type Runner struct {
	runnerv1.UnimplementedChatServiceServer
	runnerv1.UnimplementedToolServiceServer
	runnerv1.UnimplementedRunnerServiceServer
	Config
	// life ends the turns that outlive their clients.
	life      context.Context
	bundles   bundleCache
	databases databases
	upstreams upstreams
	probes    probes
}

// New starts nothing. Its work ends with ctx.
func New(ctx context.Context, cfg Config) *Runner { return &Runner{Config: cfg, life: ctx} }

// Run handles events until ctx ends.
func (r *Runner) Run(ctx context.Context) error {
	defer r.databases.close()
	defer r.upstreams.close()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return bus.Consume(ctx, r.Bus, callHandlers, r.onCallDue) })
	group.Go(func() error { return bus.Consume(ctx, r.Bus, 1, r.onVersionPromoted) })
	return group.Wait()
}

// onVersionPromoted only spares the first turn the loading. Each turn asks the registry what is live.
func (r *Runner) onVersionPromoted(ctx context.Context, event *gatev1.VersionPromoted, _ bus.Delivery) error {
	_, err := r.load(ctx, event.GetBundleDigest())
	return err
}

// ResetSandbox puts the seed's rows back.
func (r *Runner) ResetSandbox(
	ctx context.Context,
	request *runnerv1.ResetSandboxRequest,
) (*runnerv1.ResetSandboxResponse, error) {
	v, err := r.open(ctx, request.GetServing())
	if err != nil {
		return nil, err
	}
	defer v.database.CloseIdle()
	_, err = r.Twins.Sandbox(
		ctx,
		&twinv1.SandboxRequest{Project: v.serving.GetProject(), Database: v.serving.GetDatabase(), Reset_: true},
	)
	return &runnerv1.ResetSandboxResponse{}, err
}
