// Package gates takes a gate from its request to its one verdict, remembers critical failures, and signs passes.
package gates

import (
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/shipyard-dev/shipyard/pkg/bundle/attest"
	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/projects"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
	"github.com/shipyard-dev/shipyard/services/registry/internal/wake"
)

// Config holds a Service's settings and what it calls.
type Config struct {
	Store    *store.Store
	Blobs    *blobs.Store
	Bus      *bus.Bus
	Projects *projects.Service
	Bundler  bundlerv1.BundlerServiceClient
	Keys     attest.Keys
	// Scratch is set for a registry that serves one command.
	Scratch bool
	// FailuresDir is where the processes of one home share critical failures. It may be empty.
	FailuresDir       string
	MaxDeploysPerHour int
}

// A Service may get an event twice, so its handlers are idempotent.
type Service struct {
	Config
	// Moved wakes those who watch a gate.
	Moved    wake.Broadcast
	progress *lru.Cache[string, *progress]
	queues   *lru.Cache[string, []*gatev1.AttemptQueued]
	plans    *lru.Cache[string, numberedPlan]
	summed   *lru.Cache[string, *gatev1.Report]
}

// New starts nothing.
func New(cfg Config) *Service {
	s := &Service{Config: cfg}
	s.progress, _ = lru.New[string, *progress](mostQueues)
	s.queues, _ = lru.New[string, []*gatev1.AttemptQueued](mostQueues) // These fail only for a size below 1.
	s.plans, _ = lru.New[string, numberedPlan](mostPlans)
	s.summed, _ = lru.New[string, *gatev1.Report](mostSummed)
	return s
}
