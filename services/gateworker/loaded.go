package gateworker

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/errgroup"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/roworder"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/ownership"
)

// mostLoaded is more than the gates that one worker serves at once.
const mostLoaded, mostGatesOfABundle = 32, 4

// A loadedBundle is a bundle and its suite, loaded once for all their attempts.
type loadedBundle struct {
	mu      sync.Mutex
	bundle  *bundle.Bundle
	toolbox *toolcall.Toolbox
	suite   *gatev1.Suite
	tables  map[string]*twinv1.Table
	// order is nil until the catalog is needed, as tables is.
	order *roworder.Schema
	// ignoresStamps is set with tables.
	ignoresStamps bool
	// soundReferences has the scenarios whose reference has been played without an error.
	soundReferences sync.Map
	lateWork        lateWork
	// owners is by gate. Its lock is its own, since reading a seed takes long.
	owners   *lru.Cache[string, *ownership.Project]
	ownersMu sync.Mutex
	// replies is nil unless the suite is replayed.
	replies map[replyKey]*modelv1.Message
}

func (w *Worker) load(ctx context.Context, event *gatev1.AttemptQueued) (*loadedBundle, error) {
	digests := [2]string{event.GetBundleDigest(), event.GetSuiteDigest()}
	k, cached := w.cache.Get(digests)
	if !cached {
		fresh := &loadedBundle{}
		first, _, _ := w.cache.PeekOrAdd(digests, fresh) // Another attempt may just have added it.
		k = cmp.Or(first, fresh)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.suite == nil {
		suite := &gatev1.Suite{}
		var loads errgroup.Group
		loads.Go(func() error { return w.Store.GetMessage(ctx, event.GetSuiteDigest(), suite) })
		loads.Go(func() (err error) {
			if k.bundle, err = bundle.Load(ctx, w.Store, event.GetBundleDigest()); err == nil {
				k.toolbox, err = toolcall.New(k.bundle)
			}
			return err
		})
		if err := loads.Wait(); err != nil {
			return nil, err
		}
		var err error
		if k.replies, err = w.loadRecording(ctx, suite.GetRecordingDigest()); err != nil {
			return nil, err
		}
		if k.owners, err = lru.New[string, *ownership.Project](mostGatesOfABundle); err != nil {
			return nil, err
		}
		k.suite = suite
	}
	if i := int(event.GetScenario()); i < 0 || i >= len(k.suite.GetScenarios()) {
		return nil, fmt.Errorf("the suite has no scenario %d", i)
	}
	return k, nil
}

func (w *Worker) tables(ctx context.Context, k *loadedBundle) (map[string]*twinv1.Table, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.tables == nil {
		prepared, err := w.Twins.Prepare(ctx, &twinv1.PrepareRequest{Database: k.suite.GetDatabase()})
		if err != nil {
			return nil, err
		}
		k.tables = map[string]*twinv1.Table{}
		for _, table := range prepared.GetCatalog().GetTables() {
			k.tables[table.GetName()] = table
		}
		k.ignoresStamps = k.cannotTellAgeOf(prepared.GetCatalog().GetStamps())
		k.order = roworder.NewSchema(prepared.GetCatalog())
	}
	return k.tables, nil
}

// RowOrder implements toolcall.Twin.
func (e *execution) RowOrder(ctx context.Context) (*roworder.Schema, error) {
	if _, err := e.tables(ctx, e.loaded); err != nil {
		return nil, err
	}
	return e.loaded.order, nil
}
