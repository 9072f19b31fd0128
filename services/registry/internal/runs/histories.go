package runs

import (
	"context"
	"errors"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/serve"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// HoldHistory waits until nobody holds a history, holds it, and returns its calls.
func (s *Service) HoldHistory(
	ctx context.Context,
	request *registryv1.HoldHistoryRequest,
) (*registryv1.HoldHistoryResponse, error) {
	history := request.GetHistory()
	key, seconds := s.Sealer.Fingerprint(history.GetKey()), float64(history.GetWindowMillis())/1000
	if !history.GetCountsOnly() {
		size, err := s.Store.SizeHistory(ctx, key, seconds, serve.LargestRun/serve.CallOverhead+1)
		if err != nil || size > serve.LargestRun {
			return &registryv1.HoldHistoryResponse{TooLong: true}, err
		}
	}
	if err := s.queues.Wait(ctx, history.GetKey(), func() error {
		held, err := s.Store.HoldHistory(ctx, key, request.GetHolder(), holdSeconds)
		if err == nil && held == 0 {
			return serve.ErrHeld
		}
		return err
	}); err != nil {
		return nil, err
	}
	var rows []store.ListHistoryRow
	var err error
	if history.GetCountsOnly() {
		var counted []store.ListCountedHistoryRow
		counted, err = s.Store.ListCountedHistory(ctx, key, seconds, request.GetRunId())
		for _, row := range counted {
			rows = append(rows, store.ListHistoryRow(row))
		}
	} else {
		rows, err = s.Store.ListHistory(ctx, key, seconds, request.GetRunId())
	}
	response := &registryv1.HoldHistoryResponse{}
	for _, row := range rows {
		state := &registryv1.RunState{}
		err = errors.Join(err, s.Sealer.Open(row.ID, row.State, state))
		response.Calls = append(response.Calls, serve.CallsIn(state)...)
	}
	return response, err
}

// saveHistory renews or ends the hold of a history, and enters the run in one.
func (s *Service) saveHistory(ctx context.Context, c *store.Change, request *registryv1.SaveRunRequest) (err error) {
	if held := request.GetHeldHistory(); held != "" {
		var rows int64
		if request.GetReleaseHistory() {
			rows, err = c.ReleaseHistory(ctx, s.Sealer.Fingerprint(held), request.GetHolder())
		} else {
			rows, err = c.RenewHistory(ctx, holdSeconds, s.Sealer.Fingerprint(held), request.GetHolder())
		}
		if err == nil && rows == 0 {
			err = serve.ErrHoldLost
		}
	}
	entry := request.GetEntry()
	if err != nil || entry == nil {
		return err
	}
	return c.EnterHistory(ctx, store.EnterHistoryParams{
		History: s.Sealer.Fingerprint(entry.GetKey()), RunID: request.GetRunId(), Counted: entry.GetCounted(),
		Size: entry.GetSize(),
	})
}
