// Package servers builds images of gated bundles, and runs them in containers.
package servers

import (
	"sync"

	"github.com/shipyard-dev/shipyard/pkg/bundle/attest"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/gates"
	"github.com/shipyard-dev/shipyard/services/registry/internal/projects"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// A Service ships only what Gates has signed.
type Service struct {
	Store      *store.Store
	Projects   *projects.Service
	Gates      *gates.Service
	Keys       attest.Keys
	Images     bundlerv1.ImageServiceClient
	Containers runnerv1.ContainerServiceClient

	// autoRun has the project and name of each server that the operator started with.
	autoRun sync.Map
}
