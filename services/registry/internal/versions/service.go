// Package versions deploys agents and servers, and decides which version of each is live.
package versions

import (
	"github.com/shipyard-dev/shipyard/pkg/bundle/attest"
	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/gates"
	"github.com/shipyard-dev/shipyard/services/registry/internal/idempotency"
	"github.com/shipyard-dev/shipyard/services/registry/internal/projects"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// A Service makes a version live only if its gate passed and it fits the live database.
type Service struct {
	Store    *store.Store
	Blobs    *blobs.Store
	Requests idempotency.Requests
	Projects *projects.Service
	Gates    *gates.Service
	Keys     attest.Keys
	Runner   runnerv1.RunnerServiceClient
}
