package gates

import (
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

func TestEachPassIsStoredOnceBeforeItIsAcknowledged(t *testing.T) {
	for seed := range uint64(20) {
		random, p := rand.New(rand.NewPCG(seed, 0)), &progress{}
		var stored sync.Map
		record := func(rows store.RecordAttemptsParams) error {
			for _, number := range rows.Numbers {
				if _, again := stored.LoadOrStore(number, true); again {
					t.Errorf("seed %d: pass %d was stored twice", seed, number)
				}
			}
			return nil
		}
		var all sync.WaitGroup
		for number := range int32(50) {
			// What a replica knows may be wrong in any way.
			results, dueAt := random.Int32N(60), random.Int32N(120)
			all.Go([]func(){p.count, p.flush, func() { p.learn(results, dueAt) }}[random.IntN(3)])
			all.Go(func() {
				err := p.recordInBatch(&gatev1.AttemptGraded{Number: number, Attempt: &gatev1.Attempt{}}, nil, record)
				if _, found := stored.Load(number); err != nil || !found {
					t.Errorf("seed %d: pass %d was acknowledged with %v, and stored: %v", seed, number, err, found)
				}
			})
		}
		all.Wait()
	}
}
