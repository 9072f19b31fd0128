// Package runs keeps live conversations, their calls and the approvals that those wait for.
package runs

import (
	"time"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/serve"
	"github.com/shipyard-dev/shipyard/services/registry/internal/idempotency"
	"github.com/shipyard-dev/shipyard/services/registry/internal/seal"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
	"github.com/shipyard-dev/shipyard/services/registry/internal/wake"
)

// A Service seals what a caller said before it stores it.
type Service struct {
	Store       *store.Store
	Blobs       *blobs.Store
	Sealer      seal.Sealer
	Requests    idempotency.Requests
	Runner      runnerv1.RunnerServiceClient
	ApprovalTTL time.Duration
	// Kept is how long retention keeps an idle run, or 0 for ever.
	Kept time.Duration

	callsMoved wake.Broadcast
	queues     serve.Queues
}
