package insights

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/report/board"
	"github.com/shipyard-dev/shipyard/services/registry/internal/gates"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
	"github.com/shipyard-dev/shipyard/services/registry/internal/verdict"
)

// A layout is a whole board.
type layout struct {
	board *registryv1.Board
	tiles []*registryv1.Tile
	// firstAttempt has the number of each position's first attempt.
	firstAttempt []int32
	problems     []*gatev1.Problem
	progress     *registryv1.Progress
	stamp        stamp
}

// A stamp changes with every result that a gate takes.
type stamp struct {
	state   string
	micros  int64
	results int32
}

func (s *Service) layOut(ctx context.Context, head store.GetGateHeadRow) (*layout, error) {
	id, now := head.ID, stamp{head.State, head.UpdatedAt.UnixMicro(), head.Passed + head.Failed + head.NotGraded}
	if cached, ok := s.boards.Get(id); ok && cached.stamp == now {
		return cached, nil
	}
	gate, err := s.Store.GetGate(ctx, id)
	rejection, report := &gatev1.BundleBuilt{}, &gatev1.Report{}
	if err := errors.Join(err, proto.Unmarshal(gate.Rejection, rejection), proto.Unmarshal(gate.Report, report)); err != nil {
		return nil, err
	}
	rows, err := s.Store.ListBriefs(ctx, id)
	attempts, results := make([]*gatev1.Attempt, gate.Total), make(map[int32]verdict.Severity, len(rows))
	for _, row := range rows {
		if row.Number < gate.Total { // The gate may have been building a moment ago.
			attempts[row.Number], results[row.Number] = &gatev1.Attempt{}, row.Severity
			err = cmp.Or(err, proto.Unmarshal(row.Brief, attempts[row.Number]))
		}
	}
	if err != nil {
		return nil, err
	}
	for number, place := range verdict.Attempts(report) {
		scenario := report.GetLanes()[place.Lane].GetScenarios()[place.Scenario]
		scenario.Attempts = append(scenario.Attempts, attempts[number])
	}
	if gate.State != gates.Done {
		decideSoFar(report, results)
	}
	l, number := &layout{problems: rejection.GetProblems(), stamp: now}, int32(0)
	for _, lane := range report.GetLanes() {
		for _, scenario := range lane.GetScenarios() {
			l.firstAttempt, number = append(l.firstAttempt, number), number+int32(len(scenario.GetAttempts()))
		}
	}
	l.board, l.tiles = board.Of(report)
	l.progress = board.Progress(l.tiles, gate.State == gates.Done)
	s.boards.Add(id, l)
	return l, nil
}

// decideSoFar gives a status only to the scenarios that no further result can change, and no verdict.
func decideSoFar(plan *gatev1.Report, results map[int32]verdict.Severity) {
	verdict.Decide(plan, results)
	plan.Verdict, plan.Reason = gatev1.Verdict_VERDICT_UNSPECIFIED, ""
	for _, lane := range plan.GetLanes() {
		lane.Verdict, lane.Reason = gatev1.Verdict_VERDICT_UNSPECIFIED, ""
		for _, scenario := range lane.GetScenarios() {
			if scenario.GetStatus() != gatev1.Status_STATUS_FAILED && slices.Contains(scenario.GetAttempts(), nil) {
				scenario.Status = gatev1.Status_STATUS_UNSPECIFIED
			}
		}
	}
}
