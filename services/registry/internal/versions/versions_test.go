package versions_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"

	"github.com/shipyard-dev/shipyard/pkg/bundle/attest"
	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/idempotency"
	rt "github.com/shipyard-dev/shipyard/services/registry/internal/registrytest"
	"github.com/shipyard-dev/shipyard/services/registry/internal/versions"
)

// A runner refuses to serve while it has a refusal.
type runner struct {
	runnerv1.RunnerServiceClient
	refusal string
}

func (r *runner) Check(context.Context, *runnerv1.CheckRequest, ...grpc.CallOption) (*runnerv1.CheckResponse, error) {
	return &runnerv1.CheckResponse{Refusal: r.refusal}, nil
}

type world struct {
	*rt.World
	t        *testing.T
	runner   *runner
	versions *versions.Service
}

func newWorld(t *testing.T) world {
	w := world{World: rt.New(t), t: t, runner: &runner{}}
	w.PushTeller()
	w.versions = &versions.Service{
		Store: w.Store, Blobs: w.Blobs, Requests: idempotency.Requests{Store: w.Store, Sealer: w.Sealer},
		Projects: w.Projects, Gates: w.Gates, Keys: w.Keys, Runner: w.runner,
	}
	return w
}

func (w world) deploy(hold bool) (gate string) {
	w.t.Helper()
	request := &registryv1.DeployRequest{Request: &gatev1.GateRequest{Name: rt.Teller}, Hold: hold}
	deployed, err := w.versions.Deploy(rt.As(w.t, ""), request)
	rt.Must(w.t, err)
	return deployed.GetGateId()
}

// finish plays a deploy's gate, and delivers its verdict twice.
func (w world) finish(gate, edition string, result *gatev1.Attempt) {
	w.t.Helper()
	w.Play(gate, edition, result)
	for range 2 {
		rt.Must(w.t, w.versions.OnGateDecided(w.t.Context(), &gatev1.GateDecided{GateId: gate}, bus.Delivery{Count: 1}))
	}
}

// want checks the states of the versions, oldest first.
func (w world) want(states string) {
	w.t.Helper()
	listed, err := w.versions.ListVersions(rt.As(w.t, ""), &registryv1.ListVersionsRequest{Name: rt.Teller})
	rt.Must(w.t, err)
	var got []string
	for _, v := range slices.Backward(listed.GetVersions()) {
		got = append(got, strings.TrimPrefix(v.GetState().String(), "VERSION_STATE_"))
	}
	if strings.Join(got, " ") != states {
		w.t.Fatalf("the versions are %v, want %s", got, states)
	}
}

func (w world) promote(team string, number int32) error {
	_, err := w.versions.Promote(rt.As(w.t, team), &registryv1.PromoteRequest{Name: rt.Teller, Version: number})
	return err
}

func (w world) rollBack() error {
	_, err := w.versions.Rollback(rt.As(w.t, ""), &registryv1.RollbackRequest{Name: rt.Teller})
	return err
}

func TestOnlyAPassThatFitsTheLiveSystemGoesLive(t *testing.T) {
	w := newWorld(t)
	w.finish(w.deploy(false), "1", rt.Pass)
	w.finish(w.deploy(false), "2", rt.Fail)
	w.finish(w.deploy(true), "3", rt.Pass)
	w.runner.refusal = "a column is missing"
	w.finish(w.deploy(false), "4", rt.Pass)
	w.deploy(false)
	rt.WantCode(t, w.promote("red", 3), codes.FailedPrecondition)
	w.runner.refusal = ""
	rt.WantCode(t, w.promote("red", 2), codes.FailedPrecondition)
	rt.WantCode(t, w.promote("red", 5), codes.FailedPrecondition)
	rt.WantCode(t, w.promote("blue", 3), codes.NotFound)
	w.want("LIVE REJECTED HELD REFUSED GATING")
	rt.Must(t, w.promote("red", 3))
	w.want("RETIRED REJECTED LIVE REFUSED GATING")
}

func TestTheLaterDeployWinsWhicheverGateEndsFirst(t *testing.T) {
	w := newWorld(t)
	earlier, later := w.deploy(false), w.deploy(false)
	w.finish(later, "2", rt.Pass)
	w.finish(earlier, "1", rt.Pass)
	w.want("SUPERSEDED LIVE")
}

func TestEachRollbackGoesFurtherBackButNotToABundleThatDidHarm(t *testing.T) {
	w := newWorld(t)
	for _, edition := range []string{"1", "2", "3", "4"} {
		w.finish(w.deploy(false), edition, rt.Pass)
	}
	w.Play(w.Start(), "1", rt.Harm)
	rt.Must(t, errors.Join(w.rollBack(), w.rollBack()))
	rt.WantCode(t, w.rollBack(), codes.FailedPrecondition)
	w.want("RETIRED LIVE RETIRED RETIRED")
}

func TestAnImportedBundleNeedsATrustedKey(t *testing.T) {
	w, root := newWorld(t), rt.As(t, "")
	gate := w.Start()
	w.Play(gate, "1", rt.Pass)
	exported, err := w.Gates.GetBundle(root, &registryv1.GetBundleRequest{GateId: gate})
	rt.Must(t, err)
	request := &registryv1.PromoteRequest{Name: rt.Teller, Bundle: exported.GetFiles()}
	w.versions.Keys = attest.Keys{Home: t.TempDir()}
	_, err = w.versions.Promote(root, request)
	rt.WantCode(t, err, codes.FailedPrecondition)
	w.versions.Keys = w.Keys
	_, err = w.versions.Promote(root, request)
	rt.Must(t, err)
	w.want("LIVE")
}
