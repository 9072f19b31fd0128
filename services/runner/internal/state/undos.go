package state

import (
	"context"
	"strings"

	"google.golang.org/grpc"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/serve"
)

// SaveUndos changes the records of undos in one transaction.
func (s *Store) SaveUndos(
	_ context.Context,
	request *registryv1.SaveUndosRequest,
	_ ...grpc.CallOption,
) (*registryv1.SaveUndosResponse, error) {
	return &registryv1.SaveUndosResponse{}, s.do(func(t *tx) error {
		for _, move := range request.GetMoves() {
			from := t.call(move.GetTo().GetCall().GetId())
			if err := serve.CheckMove(move, from.GetCall().GetState(), from.GetTransaction()); err != nil {
				return err
			}
			t.putCall(move.GetTo(), recordLife)
		}
		return nil
	})
}

// CallsOfRun returns the masked records of a run's calls, and of their undos.
func (s *Store) CallsOfRun(runID string) ([]*registryv1.Call, error) {
	prefix := strings.TrimSuffix(keyOf("call", runID+"-"), "/")
	return s.callsWhere(prefix, func(stored *registryv1.StoredCall) bool { return stored.GetCall().GetRunId() == runID })
}

// CallsOfBundle returns those of the calls that a bundle made on a live system.
func (s *Store) CallsOfBundle(digest, liveSystem string) ([]*registryv1.Call, error) {
	return s.callsWhere(keyOf("call"), func(stored *registryv1.StoredCall) bool {
		serving := stored.GetServing()
		stored.Call.Rows = nil // There may be very many.
		return serving.GetBundleDigest() == digest && serving.GetProject() == liveSystem
	})
}

func (s *Store) callsWhere(prefix string, wanted func(*registryv1.StoredCall) bool) (calls []*registryv1.Call, err error) {
	err = s.do(func(t *tx) error {
		t.each(prefix, func(_ string, value []byte) bool {
			stored := &registryv1.StoredCall{}
			if t.decode(value, stored); t.err == nil && wanted(stored) {
				calls = append(calls, stored.GetCall())
			}
			return len(calls) <= serve.MostUndone
		})
		return nil
	})
	return calls, err
}
