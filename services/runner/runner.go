// Package runner serves live bundles against live databases. It keeps nothing: a run's state is in
// the registry, and every write is recorded there before it happens.
package runner

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/blobs"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/bus"
	"github.com/shipyard-dev/shipyard/pkg/drift"
	"github.com/shipyard-dev/shipyard/pkg/modelname"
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

// A version is a bundle that is ready to serve, with its database.
type version struct {
	*loaded
	serving  *registryv1.Serving
	database *database
}

func (v *version) dummy() bool {
	return slices.ContainsFunc(v.bundle.Agents, func(a bundle.Agent) bool { return modelname.IsDummy(a.Models[0].Name) })
}

// models are those that may answer for an agent. A dummy is nobody's fallback.
func (v *version) models(agent string) (names []string) {
	for _, served := range v.serving.GetModels() {
		if served.GetAgent() == agent && (names == nil || !modelname.IsDummy(served.GetModel())) {
			names = append(names, served.GetModel())
		}
	}
	return names
}

// open gives FAILED_PRECONDITION for a version that this server must not or cannot serve.
func (r *Runner) open(ctx context.Context, serving *registryv1.Serving) (*version, error) {
	l, err := r.load(ctx, serving.GetBundleDigest())
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	v := &version{loaded: l, serving: serving}
	v.database, err = r.database(v)
	// A server's agents count too. This comes before a missing grant, which would not be enough.
	for _, agent := range l.bundle.Agents {
		if modelname.IsDummy(agent.Models[0].Name) && (err == nil && !v.database.sandbox || err != nil && l.bundle.Database.Live != "") {
			return nil, status.Errorf(codes.FailedPrecondition, "it was gated with %s, and a dummy's verdict is good for a sandbox only; name a real model, or leave out database.live", agent.Models[0].Name)
		}
	}
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	return v, nil
}

// missing lists the variables without a default that a project cannot read.
func (r *Runner) missing(project string, variables []bundle.Variable) (names []string) {
	for _, variable := range variables {
		if variable.Required && r.Grants.Lookup(project, variable.Name) == "" {
			names = append(names, variable.Name)
		}
	}
	return names
}

// Check says whether a version can be served.
func (r *Runner) Check(ctx context.Context, request *runnerv1.CheckRequest) (*runnerv1.CheckResponse, error) {
	v, err := r.open(ctx, request.GetServing())
	if status.Code(err) == codes.FailedPrecondition {
		return &runnerv1.CheckResponse{Refusal: status.Convert(err).Message()}, nil
	}
	if err != nil {
		return nil, err
	}
	response := &runnerv1.CheckResponse{Sandbox: v.database.sandbox}
	if missing := r.missing(v.serving.GetProject(), v.bundle.Variables()); len(missing) > 0 && !v.database.sandbox {
		response.Refusal = notGranted(v.serving.GetProject(), missing...).Error()
		return response, nil
	}
	if response.Refusal = r.changedModel(ctx, v.bundle); response.GetRefusal() != "" {
		return response, nil
	}
	if !v.bundle.NeedsDatabase() && !v.database.sandbox {
		return response, nil
	}
	conn, done, err := v.database.Take(ctx)
	if err == nil {
		defer done()
		response.Refusal, response.Drift, err = drift.Check(ctx, conn, v.bundle)
	}
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	return response, nil
}

// changedModel names a pinned model that now has other weights than those that were gated.
func (r *Runner) changedModel(ctx context.Context, b *bundle.Bundle) string {
	for _, model := range b.Models() {
		if model.Digest == "" {
			continue
		}
		if now, err := r.Router.Probe(ctx, &modelv1.ProbeRequest{Model: model.Name}); err == nil {
			if changed := model.CheckDigest(now.GetDigest()); changed != nil {
				return changed.Error() + "; deploy again"
			}
		}
	}
	return ""
}

func notGranted(project string, names ...string) error {
	return fmt.Errorf("it needs %s, which the server lacks or does not grant to the project; set that where the server runs, and start it with --grant %s=%s",
		strings.Join(names, " and "), project, strings.Join(names, ","))
}

// ResetSandbox puts the seed's rows back.
func (r *Runner) ResetSandbox(ctx context.Context, request *runnerv1.ResetSandboxRequest) (*runnerv1.ResetSandboxResponse, error) {
	v, err := r.open(ctx, request.GetServing())
	if err != nil {
		return nil, err
	}
	defer v.database.CloseIdle()
	_, err = r.Twins.Sandbox(ctx, &twinv1.SandboxRequest{Project: v.serving.GetProject(), Database: v.serving.GetDatabase(), Reset_: true})
	return &runnerv1.ResetSandboxResponse{}, err
}
