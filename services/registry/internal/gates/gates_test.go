package gates_test

import (
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	rt "github.com/shipyard-dev/shipyard/services/registry/internal/registrytest"
)

func wantVerdict(t *testing.T, w *rt.World, id string, want gatev1.Verdict) {
	t.Helper()
	if got := w.Verdict(id); got != want {
		t.Fatalf("the verdict is %v, want %v", got, want)
	}
}

func TestResultsThatRaceAndRepeatGiveOneVerdict(t *testing.T) {
	w := rt.New(t)
	w.PushTeller()
	const scenarios = 20
	id := w.Start()
	w.Build(id, "1", scenarios)
	w.Build(id, "1", scenarios)
	var workers errgroup.Group
	for n := range int32(2 * scenarios) {
		event := &gatev1.AttemptGraded{GateId: id, Number: n % scenarios, Attempt: rt.Pass}
		workers.Go(func() error { return w.Gates.OnAttemptGraded(t.Context(), event, bus.Delivery{}) })
	}
	rt.Must(t, workers.Wait())
	wantVerdict(t, w, id, gatev1.Verdict_VERDICT_PASSED)
	events, err := w.Store.TakeEvents(t.Context())
	rt.Must(t, err)
	kinds := map[string]int{}
	for _, event := range events {
		kinds[event.Kind]++
	}
	if want := map[string]int{"DeployRequested": 1, "AttemptQueued": scenarios, "GateDecided": 1}; !maps.Equal(kinds, want) {
		t.Errorf("the outbox has %v, want %v", kinds, want)
	}
}

func TestOfTwoResultsTheWorseIsKept(t *testing.T) {
	w := rt.New(t)
	w.PushTeller()
	for _, order := range [][]*gatev1.Attempt{{rt.Pass, rt.Fail}, {rt.Fail, rt.Pass}} {
		id := w.Start()
		w.Build(id, "1", 2)
		w.Grade(id, 0, order[0])
		w.Grade(id, 0, order[1])
		wantVerdict(t, w, id, gatev1.Verdict_VERDICT_UNSPECIFIED)
		w.Grade(id, 1, rt.Pass)
		wantVerdict(t, w, id, gatev1.Verdict_VERDICT_BLOCKED)
	}
}

func TestAGateThatIsCutShortNeverPasses(t *testing.T) {
	w := rt.New(t)
	w.PushTeller()
	cancelled, abandoned, empty := w.Start(), w.Start(), w.Start()
	w.Build(empty, "1", 0)
	for _, id := range []string{cancelled, abandoned} {
		w.Build(id, "1", 2)
		w.Grade(id, 0, rt.Pass)
	}
	_, err := w.Gates.CancelGate(rt.As(t, "blue"), &registryv1.CancelGateRequest{GateId: cancelled})
	rt.WantCode(t, err, codes.NotFound)
	_, err = w.Gates.CancelGate(rt.As(t, "red"), &registryv1.CancelGateRequest{GateId: cancelled})
	rt.Must(t, err)
	w.Grade(cancelled, 1, rt.Pass)
	for range 10 { // The stream loses the work each time that it is queued.
		rt.Must(t, errors.Join(w.Store.DropEvents(t.Context()), w.Gates.Sweep(t.Context(), 0)))
	}
	for _, id := range []string{cancelled, abandoned, empty} {
		wantVerdict(t, w, id, gatev1.Verdict_VERDICT_INCONCLUSIVE)
	}
}

func TestHarmKeepsABundleFromBeingSignedUntilItIsSetAside(t *testing.T) {
	w, root := rt.New(t), rt.As(t, "")
	w.PushTeller()
	export := func(edition string, result *gatev1.Attempt) error {
		id := w.Start()
		w.Play(id, edition, result)
		_, err := w.Gates.GetBundle(root, &registryv1.GetBundleRequest{GateId: id})
		return err
	}
	w.Play(w.Start(), "harmful", rt.Harm)
	rt.WantCode(t, export("harmful", rt.Pass), codes.FailedPrecondition)
	rt.Must(t, export("mended", rt.Pass))

	listed, err := w.Gates.ListFailures(root, &registryv1.ListFailuresRequest{})
	rt.Must(t, err)
	request := &registryv1.SetFailuresAsideRequest{Ids: []string{listed.GetFailures()[0].GetId()}, Reason: "A wrong seed."}
	_, err = w.Gates.SetFailuresAside(rt.As(t, "blue"), request)
	rt.WantCode(t, err, codes.NotFound)
	_, err = w.Gates.SetFailuresAside(root, request)
	rt.Must(t, errors.Join(err, export("harmful", rt.Pass)))

	w.Play(w.Start(), "harmful", rt.Harm)
	rt.WantCode(t, export("harmful", rt.Pass), codes.FailedPrecondition)
}

func TestTheLimitOnDeploysHoldsUnderARace(t *testing.T) {
	w := rt.New(t)
	w.PushTeller()
	w.Gates.MaxDeploysPerHour = 3
	var started atomic.Int32
	var asking sync.WaitGroup
	for range 12 {
		asking.Go(func() {
			request := &registryv1.StartGateRequest{Request: &gatev1.GateRequest{Name: rt.Teller}}
			if _, err := w.Gates.StartGate(rt.As(t, "red"), request); err == nil {
				started.Add(1)
			} else if status.Code(err) != codes.ResourceExhausted {
				t.Error(err)
			}
		})
	}
	if asking.Wait(); started.Load() != 3 {
		t.Errorf("%d gates started, want 3", started.Load())
	}
}
