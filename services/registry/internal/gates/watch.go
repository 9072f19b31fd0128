package gates

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
	"github.com/shipyard-dev/shipyard/services/registry/internal/verdict"
)

const (
	progressEvery = 100 * time.Millisecond
	attemptsPage  = 200
	// partBytes keeps a message under the size that gRPC clients accept by default.
	partBytes = 1 << 20
)

// WatchGate sends progress, and then the report or the problems.
func (s *Service) WatchGate(request *registryv1.WatchGateRequest, stream registryv1.RegistryService_WatchGateServer) error {
	return s.follow(stream.Context(), request.GetGateId(), stream.Send)
}

func (s *Service) follow(ctx context.Context, id string, send func(*registryv1.WatchGateResponse) error) error {
	for forecast := false; ; {
		changed := s.Moved.Next()
		now, err := s.Store.GetProgress(ctx, id)
		if errors.Is(err, pgx.ErrNoRows) || err == nil && !access.Sees(access.From(ctx), now.Project, now.Team) {
			return NoGate(id)
		}
		if err != nil {
			return err
		}
		progress := &registryv1.Progress{Total: now.Total, Passed: now.Passed, Failed: now.Failed, NotGraded: now.NotGraded}
		if !forecast && (now.State == Running || now.Passed+now.Failed+now.NotGraded > 0) {
			plan, err := s.planOf(ctx, id)
			if err != nil {
				return err
			}
			forecast, progress.Estimate = true, plan.report.GetEstimate()
		}
		if err := send(&registryv1.WatchGateResponse{Progress: progress}); err != nil {
			return err
		}
		if now.State == Done && !now.Unsettled {
			return s.sendOutcome(ctx, id, send)
		}
		select {
		case <-changed:
		case <-time.After(progressEvery):
		case <-s.Bus.Draining():
			return status.Error(codes.Unavailable, "this replica is stopping; watch the gate again")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *Service) sendOutcome(ctx context.Context, id string, send func(*registryv1.WatchGateResponse) error) error {
	gate, err := s.Store.GetGate(ctx, id)
	rejection, report := &gatev1.BundleBuilt{}, &gatev1.Report{}
	if err := errors.Join(err, proto.Unmarshal(gate.Rejection, rejection), proto.Unmarshal(gate.Report, report)); err != nil {
		return err
	}
	if len(rejection.GetProblems()) > 0 {
		return send(&registryv1.WatchGateResponse{Problems: rejection.GetProblems()})
	}
	var places []verdict.Place
	for _, place := range verdict.Attempts(report) {
		places = append(places, place)
	}
	part, size := &registryv1.WatchGateResponse{Report: report}, len(gate.Report)
	for next := int32(0); next < gate.Total; {
		var rows []store.ListAttemptsRow
		if rows, err = s.Store.ListAttempts(ctx, id, next, attemptsPage); err != nil {
			return err
		}
		next = gate.Total
		for _, row := range rows {
			if size += len(row.Result); size > partBytes {
				if err := send(part); err != nil {
					return err
				}
				part, size = &registryv1.WatchGateResponse{}, len(row.Result)
			}
			placed := &registryv1.PlacedAttempt{
				Lane:     places[row.Number].Lane,
				Scenario: places[row.Number].Scenario,
				Attempt:  &gatev1.Attempt{},
			}
			if err := proto.Unmarshal(row.Result, placed.GetAttempt()); err != nil {
				return err
			}
			part.Attempts, next = append(part.Attempts, placed), row.Number+1
		}
	}
	return send(part)
}

// GetAttempt returns an attempt's result, if it has one.
func (s *Service) GetAttempt(
	ctx context.Context,
	request *registryv1.GetAttemptRequest,
) (*registryv1.GetAttemptResponse, error) {
	isRunning, err := s.Store.IsRunning(ctx, request.GetGateId())
	if !isRunning || err != nil {
		return &registryv1.GetAttemptResponse{Over: true}, err
	}
	result, err := s.Store.GetAttempt(ctx, request.GetGateId(), request.GetNumber())
	if errors.Is(err, pgx.ErrNoRows) {
		return &registryv1.GetAttemptResponse{}, nil
	}
	attempt := &gatev1.Attempt{}
	return &registryv1.GetAttemptResponse{Attempt: attempt}, errors.Join(err, proto.Unmarshal(result, attempt))
}
