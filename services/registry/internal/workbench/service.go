// Package workbench drafts and tries tools and scenarios, and checks suites. Each of those is played as a gate.
package workbench

import (
	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/gates"
	"github.com/shipyard-dev/shipyard/services/registry/internal/projects"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// A Service changes no live version.
type Service struct {
	Store    *store.Store
	Blobs    *blobs.Store
	Projects *projects.Service
	Gates    *gates.Service
	Bundler  bundlerv1.BundlerServiceClient
	Router   modelv1.ModelRouterServiceClient
}
