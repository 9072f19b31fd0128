// Package insights has the read-only views of the dashboard: activity, the list of gates and their boards.
package insights

import (
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// A Service caches the boards that it has laid out.
type Service struct {
	Store  *store.Store
	Router modelv1.ModelRouterServiceClient

	boards boardCache
}
