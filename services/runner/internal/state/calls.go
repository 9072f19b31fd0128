package state

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/serve"
)

// fingerprintOf is equal for the same call by the same caller.
func fingerprintOf(stored *registryv1.StoredCall) string {
	arguments := exact.Canonical(exact.Object(stored.GetArgumentsJson()))
	caller := exact.Canonical(exact.Object(stored.GetCall().GetCallerJson()))
	sum := sha256.Sum256([]byte(exact.String([]string{caller, stored.GetCall().GetTool(), arguments})))
	return hex.EncodeToString(sum[:])
}

// call counts a pending call as expired from the moment that it is. It returns nil if there is none.
func (t *tx) call(id string) *registryv1.StoredCall {
	stored := &registryv1.StoredCall{}
	if !t.get(keyOf("call", id), stored) {
		return nil
	}
	if call := stored.GetCall(); call.GetState() == serve.Pending && !t.now().Before(call.GetExpiresAt().AsTime()) {
		call.State = serve.Expired
	}
	return stored
}

// openCalls returns those that are not finished, under a prefix of their index.
func (t *tx) openCalls(prefix string) (open []*registryv1.StoredCall) {
	var ids []string
	t.each(prefix, func(key string, _ []byte) bool {
		ids = append(ids, lastPart(key))
		return true
	})
	for _, id := range ids {
		if stored := t.call(id); stored != nil {
			open = append(open, stored)
		}
	}
	return open
}

// putCall keeps a call that may have taken effect for good, and a finished one for the given time.
func (t *tx) putCall(stored *registryv1.StoredCall, life time.Duration) {
	call := stored.GetCall()
	index := keyOf("open", fingerprintOf(stored), call.GetId())
	switch call.GetState() {
	case serve.Pending:
		left := max(call.GetExpiresAt().AsTime().Sub(t.now()), time.Second)
		t.put(index, &emptypb.Empty{}, left)
		life += left
	case serve.Approved, serve.Executing, serve.Unknown:
		t.put(index, &emptypb.Empty{}, 0)
		life = 0
	default:
		t.delete(index)
	}
	t.put(keyOf("call", call.GetId()), stored, life)
}

func (t *tx) addCall(run *registryv1.Run, stored *registryv1.StoredCall, approvalTTL time.Duration) (string, error) {
	stored = proto.CloneOf(stored)
	call := stored.GetCall()
	call.RunId, call.Agent, call.CallerJson = run.GetId(), run.GetAgent(), run.GetCallerJson()
	call.RequestedBy, call.CreatedAt = []string{run.GetStartedBy()}, timestamppb.New(t.now())
	equal := t.openCalls(keyOf("open", fingerprintOf(stored)))
	if err := serve.RefuseRepeat(equal, ""); err != nil {
		return "", err
	}
	if call.GetState() == serve.Pending {
		// A request that was made on another live system would not be carried out on this one.
		equal = slices.DeleteFunc(equal, func(other *registryv1.StoredCall) bool {
			return other.GetServing().GetProject() != stored.GetServing().GetProject()
		})
		if id := serve.Join(equal, run); id != "" {
			return id, nil
		}
		call.ExpiresAt = timestamppb.New(t.now().Add(approvalTTL))
	}
	t.putCall(stored, recordLife)
	return call.GetId(), nil
}

// moveCall keeps a failed record only briefly if the run, which is stored with it, has its outcome. One that is
// done may yet be undone.
func (t *tx) moveCall(move *registryv1.CallMove, withRun bool) error {
	to := proto.CloneOf(move.GetTo())
	from := t.call(to.GetCall().GetId())
	if err := serve.CheckMove(move, from.GetCall().GetState(), from.GetTransaction()); err != nil {
		return err
	}
	call := from.GetCall()
	call.Rows, call.Preview = to.GetCall().GetRows(), to.GetCall().GetPreview()
	call.State, call.Result, to.Call = to.GetCall().GetState(), to.GetCall().GetResult(), call
	to.ArgumentsJson = from.GetArgumentsJson() // They place it in the index.
	if call.GetState() == serve.Executing {
		if err := serve.RefuseRepeat(t.openCalls(keyOf("open", fingerprintOf(to))), call.GetId()); err != nil {
			return err
		}
	}
	if withRun && call.GetExpiresAt() == nil && call.GetState() != serve.Done {
		t.putCall(to, briefLife)
	} else {
		t.putCall(to, recordLife)
	}
	return nil
}

// GetCalls returns calls with their sensitive values.
func (s *Store) GetCalls(
	_ context.Context,
	request *registryv1.GetCallsRequest,
	_ ...grpc.CallOption,
) (*registryv1.GetCallsResponse, error) {
	response := &registryv1.GetCallsResponse{}
	return response, s.do(func(t *tx) error {
		for _, id := range request.GetCallIds() {
			if stored := t.call(id); stored != nil {
				response.Calls = append(response.Calls, stored)
			}
		}
		return nil
	})
}

// OpenCalls returns the calls that are not finished, oldest first.
func (s *Store) OpenCalls() (open []*registryv1.StoredCall, err error) {
	err = s.do(func(t *tx) error {
		open = t.openCalls(keyOf("open"))
		return nil
	})
	slices.SortFunc(open, func(a, b *registryv1.StoredCall) int {
		return a.GetCall().GetCreatedAt().AsTime().Compare(b.GetCall().GetCreatedAt().AsTime())
	})
	return open, err
}

// Decide records the approver's word: Approved or Denied for a pending call, Done or Failed for an unknown one.
// It approves only a call that was asked for on the approver's own live system.
func (s *Store) Decide(
	id, liveSystem string,
	to registryv1.CallState,
	preview int32,
) (stored *registryv1.StoredCall, err error) {
	err = s.do(func(t *tx) error {
		from, result := serve.Pending, serve.Settled[to]
		if result != "" {
			from = serve.Unknown
		}
		if stored = t.call(id); stored.GetCall().GetState() != from {
			return status.Errorf(codes.NotFound, "there is no %s call %.100q", serve.StateName(from), id)
		}
		if to == serve.Approved && stored.GetServing().GetProject() != liveSystem {
			return status.Errorf(codes.InvalidArgument, "the call cannot be approved here: %v", serve.ErrElsewhere)
		}
		if err := serve.CheckPreview(stored.GetCall(), preview); to == serve.Approved && err != nil {
			return err
		}
		if to == serve.Failed {
			stored.Rows, stored.Call.Rows = nil, nil
		}
		stored.Call.State, stored.Call.Result, stored.Result = to, result, result
		t.putCall(stored, recordLife)
		return nil
	})
	return stored, err
}
