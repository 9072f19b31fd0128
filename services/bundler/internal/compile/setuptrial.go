package compile

import (
	"cmp"
	"crypto/sha256"
	"errors"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/errgroup"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/twins"
)

const mostWorkingSetups = 1 << 16

type setupKey = [sha256.Size]byte

// WorkingSetups remembers which setups ran on which database, so that a check tries only what was edited.
// A gate runs every setup regardless.
type WorkingSetups struct {
	known *lru.Cache[setupKey, struct{}]
}

// NewWorkingSetups returns one that is safe for concurrent use.
func NewWorkingSetups() WorkingSetups {
	known, _ := lru.New[setupKey, struct{}](mostWorkingSetups) // It fails only for a size below 1.
	return WorkingSetups{known}
}

// try runs each distinct setup on a twin, unless a problem is already known.
func (w WorkingSetups) try(s *schema, scenarios []*gatev1.Scenario) error {
	database := s.databaseFor(scenarios)
	if !s.loaded() || len(s.problems.List()) > 0 {
		return nil
	}
	var group errgroup.Group
	group.SetLimit(4)
	tried := map[setupKey]bool{}
	for _, scenario := range scenarios {
		statements := twins.SetupOf(scenario)
		open := &twinv1.Open{Database: database, Setup: statements, Now: cmp.Or(scenario.GetNow(), s.now)}
		encoded, err := blobs.Encode(open)
		if err != nil {
			return errors.Join(err, group.Wait())
		}
		key := sha256.Sum256(encoded)
		if _, works := w.known.Get(key); works || tried[key] || len(statements) == 0 {
			continue
		}
		tried[key] = true
		group.Go(func() error {
			open.Key = twins.CheckKey()
			twin, err := s.pool.Open(s.ctx, open)
			if err != nil {
				return err
			}
			defer twin.Release(s.ctx)
			if failure := twin.Opened.GetSetupFailure(); failure != nil {
				s.problems.Add(position(twins.Blame(scenario, failure)), "setup fails: %s", failure.GetMessage())
			} else {
				w.known.Add(key, struct{}{})
			}
			return nil
		})
	}
	return group.Wait()
}
