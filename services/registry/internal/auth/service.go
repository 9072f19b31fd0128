// Package auth keeps tokens and dashboard sessions, and says whose a secret is.
package auth

import (
	"github.com/shipyard-dev/shipyard/pkg/api/signin"
	"github.com/shipyard-dev/shipyard/services/registry/internal/seal"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// A Service stores only the hashes of secrets.
type Service struct {
	Store  *store.Store
	Sealer seal.Sealer
	// Provider is nil unless the operator set one.
	Provider *signin.Provider
}
