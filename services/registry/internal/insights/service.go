// Package insights has the read-only views of the dashboard: activity, the list of gates and their boards.
package insights

import (
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// mostBoards is more than the gates that people watch at once.
const mostBoards = 32

// A Service caches the boards that it has laid out.
type Service struct {
	Store  *store.Store
	Router modelv1.ModelRouterServiceClient
	Runner runnerv1.RunnerServiceClient

	// boards has each gate's latest layout.
	boards *lru.Cache[string, *layout]
}

// New starts nothing.
func New(s *store.Store, router modelv1.ModelRouterServiceClient, runner runnerv1.RunnerServiceClient) *Service {
	boards, _ := lru.New[string, *layout](mostBoards) // It fails only for a size below 1.
	return &Service{Store: s, Router: router, Runner: runner, boards: boards}
}
