// Package gateworker plays attempts on twins and grades what the agent did. It never decides a
// verdict. A twin is released only after its result is safe, so no harm is ever erased.
package gateworker

import (
	"context"
	"fmt"

	lru "github.com/hashicorp/golang-lru/v2"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/twins"
)

// Config holds a worker's settings and the services that it calls.
type Config struct {
	Concurrency int
	Bus         *bus.Bus
	Store       *blobs.Store
	Twins       *twins.Client
	Router      modelv1.ModelRouterServiceClient
	Registry    registryv1.RecordServiceClient
	// MostApps is on how many twins at once a project's apps may run.
	MostApps int
	// CommandDir is where apps and external agents' commands run. If it is empty, none does.
	CommandDir string
	// AgentHosts lists where an external agent's URL may be, in the form of allow_hosts.
	AgentHosts []string
}

// A Worker cannot tell which services share its process.
type Worker struct {
	Config
	// cache is by the digests of a bundle and its suite.
	cache *lru.Cache[[2]string, *loadedBundle]
	warm  *appPool
	ended *endedPlays
	// delivered is set in the copy that plays one attempt. It is closed when that delivery is told to stop.
	delivered <-chan struct{}
}

// New checks cfg and starts nothing.
func New(cfg Config) (*Worker, error) {
	if cfg.Concurrency < 1 {
		return nil, fmt.Errorf("gate concurrency is %d, want 1 or more", cfg.Concurrency)
	}
	cache, err := lru.New[[2]string, *loadedBundle](mostLoaded)
	// With one place fewer than attempts, there is always one to hand the apps to.
	warm := &appPool{places: make(chan struct{}, max(1, min(cfg.MostApps, cfg.Concurrency-1)))}
	return &Worker{Config: cfg, cache: cache, warm: warm, ended: newEndedPlays(cfg.Registry)}, err
}

// Run handles attempts until ctx ends, and returns only after its last handler has.
func (w *Worker) Run(ctx context.Context) error {
	defer w.warm.close()
	defer w.ended.stop()
	return bus.Consume(ctx, w.Bus, w.Concurrency, w.onAttemptQueued)
}

func (w *Worker) onAttemptQueued(ctx context.Context, event *gatev1.AttemptQueued, delivery bus.Delivery) error {
	if delivery.Count > 1 || event.GetRequeued() {
		// A repeat must not pay for the model twice.
		stored, err := w.Registry.GetAttempt(ctx, &registryv1.GetAttemptRequest{GateId: event.GetGateId(), Number: event.GetNumber()})
		if err != nil || stored.GetAttempt() != nil || stored.GetOver() {
			return err
		}
	}
	loaded, err := w.load(ctx, event)
	if err != nil {
		if delivery.Count < bus.MaxDeliveries {
			return err
		}
		return w.publish(ctx, event, &gatev1.Attempt{Status: gatev1.Status_STATUS_NOT_GRADED, Interruption: err.Error()})
	}
	if loaded.hasApps() {
		leave, err := w.warm.enter(ctx)
		if err != nil {
			return err
		}
		defer leave()
	}
	if loaded.suite.GetScenarios()[event.GetScenario()].GetSearch() != nil {
		return w.search(ctx, loaded, event)
	}
	return w.cancellableAttempt(ctx, loaded, event, delivery)
}

func (w *Worker) publish(ctx context.Context, queued *gatev1.AttemptQueued, attempt *gatev1.Attempt) error {
	event := &gatev1.AttemptGraded{GateId: queued.GetGateId(), Number: queued.GetNumber(), Attempt: attempt}
	if proto.Size(event) > bus.MaxEvent {
		digest, err := w.Store.PutMessage(ctx, attempt)
		if err != nil {
			return err
		}
		event.Attempt, event.AttemptDigest = nil, digest
	}
	if attempt.GetStatus() == gatev1.Status_STATUS_PASSED && !w.isStopping() {
		return w.Bus.Publish(ctx, event)
	}
	// A pass that the stream loses is only played again. A failure that it lost could come back a pass.
	_, err := w.Registry.RecordAttempt(ctx, &registryv1.RecordAttemptRequest{Result: event})
	return err
}
