package compile

import (
	"cmp"
	"crypto/sha256"
	"runtime"
	"slices"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/errgroup"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/twins"
)

const mostWorkingSetups, setupsOnATwin = 1 << 16, 2500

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
	byTime, tried := map[string][]trial{}, map[setupKey]bool{}
	for _, scenario := range scenarios {
		open := &twinv1.Open{Database: database, Setup: twins.SetupOf(scenario), Now: cmp.Or(scenario.GetNow(), s.now)}
		encoded, err := blobs.Encode(open)
		if err != nil {
			return err
		}
		key := sha256.Sum256(encoded)
		if _, works := w.known.Get(key); !works && !tried[key] && len(open.GetSetup()) > 0 {
			tried[key], byTime[open.GetNow()] = true, append(byTime[open.GetNow()], trial{scenario, key})
		}
	}
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for now, trials := range byTime {
		for part := range slices.Chunk(trials, setupsOnATwin) {
			group.Go(func() error {
				return w.tryOn(s, &twinv1.Open{Database: database, Key: twins.CheckKey(), Now: now}, part)
			})
		}
	}
	return group.Wait()
}

type trial struct {
	scenario *gatev1.Scenario
	key      setupKey
}

func (w WorkingSetups) tryOn(s *schema, open *twinv1.Open, trials []trial) error {
	twin, err := s.pool.Open(s.ctx, open)
	if err != nil {
		return err
	}
	defer twin.Release(s.ctx)
	setups := make([]*twinv1.Setup, len(trials))
	for i, t := range trials {
		setups[i] = &twinv1.Setup{Statements: twins.SetupOf(t.scenario)}
	}
	failures, err := twin.TrySetups(setups)
	if err != nil {
		return err
	}
	failed := map[int]bool{}
	for _, failure := range failures {
		failed[int(failure.GetSetup())] = true
		s.problems.Add(position(twins.Blame(trials[failure.GetSetup()].scenario, failure)), "setup fails: %s", failure.GetMessage())
	}
	for i, t := range trials {
		if !failed[i] {
			w.known.Add(t.key, struct{}{})
		}
	}
	return nil
}
