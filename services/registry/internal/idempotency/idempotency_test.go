package idempotency_test

import (
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/idempotency"
	rt "github.com/shipyard-dev/shipyard/services/registry/internal/registrytest"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

func TestAKeyDoesItsWorkOnce(t *testing.T) {
	w := rt.New(t)
	requests := idempotency.Requests{Store: w.Store, Sealer: w.Sealer}
	var done atomic.Int32
	ask := func(team, key string, hold bool, failure error) (int32, error) {
		request, response := &registryv1.DeployRequest{IdempotencyKey: key, Hold: hold}, &registryv1.DeployResponse{}
		work := func(*store.Change) error {
			if failure == nil {
				response.Version = done.Add(1)
			}
			return failure
		}
		err := requests.Once(rt.As(t, team), request, response, func() (func(*store.Change) error, error) { return work, nil })
		return response.GetVersion(), err
	}
	_, err := ask("red", "k", false, status.Error(codes.Unavailable, "not now"))
	rt.WantCode(t, err, codes.Unavailable)
	var racing sync.WaitGroup
	for range 12 {
		racing.Go(func() {
			if version, err := ask("red", "k", false, nil); version != 1 || err != nil {
				t.Errorf("a repeat gives version %d, %v", version, err)
			}
		})
	}
	racing.Wait()
	_, err = ask("red", "k", true, nil)
	rt.WantCode(t, err, codes.InvalidArgument)
	for i, fresh := range [][2]string{{"blue", "k"}, {"red", ""}, {"red", ""}} {
		if version, err := ask(fresh[0], fresh[1], false, nil); int(version) != i+2 || err != nil {
			t.Errorf("team and key %q give version %d, %v", fresh, version, err)
		}
	}
}
