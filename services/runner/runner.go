// Package runner serves live versions with the engine of package serve, on the registry's store.
package runner

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/serve"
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
	engine    *serve.Engine
	bundles   bundleCache
	databases databases
	upstreams upstreams
	probes    probes
}

// New starts nothing. Its work ends with ctx.
func New(ctx context.Context, cfg Config) *Runner {
	r := &Runner{Config: cfg, life: ctx}
	r.engine = &serve.Engine{
		Store: cfg.Records, Router: cfg.Router, Life: ctx, Open: r.openForEngine, RunWindow: cfg.RunWindow,
		KeepsEveryRun: true,
	}
	return r
}

// Run handles events until ctx ends.
func (r *Runner) Run(ctx context.Context) error {
	defer r.databases.close()
	defer r.upstreams.close()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return bus.Consume(ctx, r.Bus, callHandlers, r.onCallDue) })
	group.Go(func() error { return bus.Consume(ctx, r.Bus, 1, r.onVersionPromoted) })
	return group.Wait()
}

// onCallDue leaves a call to its own runner if that is alive. What cannot be done now, the sweeper brings back.
func (r *Runner) onCallDue(ctx context.Context, event *gatev1.CallDue, _ bus.Delivery) error {
	if _, err := r.engine.Resume(ctx, event.GetCallId(), serve.Client{}); status.Code(err) != codes.Aborted {
		return err
	}
	return nil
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
