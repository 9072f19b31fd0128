// Package bundler checks a project against its schema, and freezes a request into a bundle and the
// suite that tests it. It keeps nothing but what it puts in the file store.
package bundler

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/twins"
	"github.com/shipyard-dev/shipyard/services/bundler/internal/compile"
)

const concurrency = 4

// A Bundler implements the bundler's API and handles its events.
type Bundler struct {
	bundlerv1.UnimplementedBundlerServiceServer
	// Tries is how often a build meets a failure of the infrastructure before that is reported.
	Tries     int
	bus       *bus.Bus
	store     *blobs.Store
	twins     *twins.Client
	router    modelv1.ModelRouterServiceClient
	knowledge *Knowledge
	packs     compile.PackLister
	setups    compile.WorkingSetups
}

// New starts nothing.
func New(
	b *bus.Bus,
	store *blobs.Store,
	pool *twins.Client,
	router modelv1.ModelRouterServiceClient,
	knowledge *Knowledge,
) *Bundler {
	return &Bundler{
		Tries:     2,
		bus:       b,
		store:     store,
		twins:     pool,
		router:    router,
		knowledge: knowledge,
		packs:     compile.NewPackLister(),
		setups:    compile.NewWorkingSetups(),
	}
}

// Run handles requests until ctx ends.
func (b *Bundler) Run(ctx context.Context) error {
	return bus.Consume(ctx, b.bus, concurrency, b.onDeployRequested)
}

// Check reports a project's problems.
func (b *Bundler) Check(ctx context.Context, request *bundlerv1.CheckRequest) (*bundlerv1.CheckResponse, error) {
	source := &bundlerv1.Source{}
	if err := b.store.GetMessage(ctx, request.GetRequest().GetSourceDigest(), source); err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	response, err := compile.Check(
		ctx,
		b.twins,
		b.knowledge.freezer(request.GetRequest().GetProject(), true),
		b.setups,
		source,
		request.GetRequest(),
	)
	if err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	return response, nil
}

// Describe lists what a project holds.
func (b *Bundler) Describe(ctx context.Context, request *bundlerv1.DescribeRequest) (*bundlerv1.DescribeResponse, error) {
	source := &bundlerv1.Source{}
	if err := b.store.GetMessage(ctx, request.GetSourceDigest(), source); err != nil {
		return nil, status.Error(codes.Unavailable, err.Error())
	}
	return &bundlerv1.DescribeResponse{Library: compile.Describe(source, b.packs)}, nil
}

// onDeployRequested may run twice for one request, and then stores the same content again.
func (b *Bundler) onDeployRequested(ctx context.Context, event *gatev1.DeployRequested, delivery bus.Delivery) error {
	built := &gatev1.BundleBuilt{GateId: event.GetGateId()}
	if err := b.build(ctx, event.GetRequest(), built); err != nil {
		if delivery.Count < b.Tries || ctx.Err() != nil {
			return err
		}
		built.Failure = err.Error()
	}
	return b.bus.Publish(ctx, built)
}

func (b *Bundler) build(ctx context.Context, request *gatev1.GateRequest, built *gatev1.BundleBuilt) error {
	source := &bundlerv1.Source{}
	if err := b.store.GetMessage(ctx, request.GetSourceDigest(), source); err != nil {
		return err
	}
	build, err := compile.Gate(
		ctx,
		b.twins,
		b.knowledge.freezer(request.GetProject(), request.GetCheck()),
		source,
		request,
		func(model string) (string, error) { return b.digestOf(ctx, model) },
	)
	if built.Problems = build.Problems; err != nil || len(build.Problems) > 0 {
		return err
	}
	if build.Plan.BundleDigest, err = build.Files.Store(ctx, b.store); err != nil {
		return err
	}
	if build.Plan.SuiteDigest, err = b.store.PutMessage(ctx, build.Suite); err != nil {
		return err
	}
	located, err := b.twins.Locate(ctx, &twinv1.LocateRequest{Database: build.Suite.GetDatabase()})
	if built.Twins = located.GetTwins(); err != nil {
		return err
	}
	if request.GetWithoutFallbacks() {
		build.Plan.Lanes = slices.DeleteFunc(build.Plan.Lanes, (*gatev1.Lane).GetFallback)
	}
	build.Plan.Estimate = b.estimate(ctx, build)
	built.PlanDigest, err = b.store.PutMessage(ctx, build.Plan)
	return err
}
