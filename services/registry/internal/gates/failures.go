package gates

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/pkg/report/words"
	"github.com/shipyard-dev/shipyard/services/registry/internal/failures"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
	"github.com/shipyard-dev/shipyard/services/registry/internal/verdict"
)

const (
	// mostMentioned bounds the earlier failures in a report.
	mostMentioned = 20
	mostPlans     = 16
)

// A numberedPlan has the place of each attempt of a gate. It is shared, and not to be changed.
type numberedPlan struct {
	report *gatev1.Report
	places []verdict.Place
}

func (s *Service) planOf(ctx context.Context, id string) (numberedPlan, error) {
	plan, cached := s.plans.Get(id)
	if cached {
		return plan, nil
	}
	gate, err := s.Store.GetGate(ctx, id)
	plan.report = &gatev1.Report{}
	if err := errors.Join(err, proto.Unmarshal(gate.Report, plan.report)); err != nil || gate.State == Building {
		return plan, err
	}
	for _, place := range verdict.Attempts(plan.report) {
		plan.places = append(plan.places, place)
	}
	s.plans.Add(id, plan)
	return plan, nil
}

// rememberFailure stores a critical failure as soon as it is known, so that it stands even if its gate is
// cancelled, has ended, or never gets a verdict.
func (s *Service) rememberFailure(ctx context.Context, event *gatev1.AttemptGraded) error {
	plan, err := s.planOf(ctx, event.GetGateId())
	number := int(event.GetNumber())
	if errors.Is(err, pgx.ErrNoRows) || err == nil && (number < 0 || number >= len(plan.places)) {
		return nil
	}
	if err != nil {
		return err
	}
	failure := failures.Of(event.GetGateId(), plan.report, plan.places[number], event.GetAttempt())
	if failure == nil {
		return nil
	}
	return s.Store.Commit(ctx, func(c *store.Change) error {
		known, err := s.lockFailures(ctx, c, failure.GetBundleDigest(), failure.GetId())
		switch {
		case err != nil:
			return err
		case len(known) == 0:
			return s.saveFailure(ctx, c, failure)
		case failures.Repeat(known[0], failure):
			return s.saveFailure(ctx, c, known[0])
		}
		return nil
	})
}

// weighFailures lists what stands against the bundle of a verdict that was asked for at some time. A whole
// pass after a failure, on a suite without the failure's rules, shows that those have been changed.
func (s *Service) weighFailures(
	ctx context.Context,
	c *store.Change,
	report *gatev1.Report,
	askedAt time.Time,
) ([]*gatev1.Failure, error) {
	all, err := s.lockFailures(ctx, c, report.GetBundleDigest(), "")
	if err != nil || len(all) == 0 {
		return nil, err
	}
	suite := failures.SuiteOf(report)
	whole := report.GetVerdict() == gatev1.Verdict_VERDICT_PASSED && !report.GetPartial() && !report.GetReplayed() &&
		suite != nil
	for _, f := range failures.Standing(all, report) {
		if whole && askedAt.After(f.GetLastFailedAt().AsTime()) && !suite.Keeps(f) {
			f.RulesChanged = true
			err = errors.Join(err, s.saveFailure(ctx, c, f))
		}
	}
	return failures.Standing(all, report), err
}

// mentionFailures adds other gates' failures to a report, and leaves its verdict as it is.
func (s *Service) mentionFailures(
	ctx context.Context,
	c *store.Change,
	gateID string,
	report *gatev1.Report,
	askedAt time.Time,
) error {
	standing, err := s.weighFailures(ctx, c, report, askedAt)
	suite := failures.SuiteOf(report)
	standing = slices.DeleteFunc(standing, func(f *gatev1.Failure) bool { return f.GetGateId() == gateID || !suite.Keeps(f) })
	report.EarlierFailures = standing[:min(len(standing), mostMentioned)]
	return err
}

// ClearToShip is on every road from a pass to a live version, a signed bundle or an image. It gives a
// refusal if a failure stands against the bundle. One of a fallback model blocks only its lane of the report.
func (s *Service) ClearToShip(ctx context.Context, report *gatev1.Report, askedAt time.Time) (refusal string, err error) {
	var standing []*gatev1.Failure
	if err := s.Store.Commit(ctx, func(c *store.Change) (err error) {
		standing, err = s.weighFailures(ctx, c, report, askedAt)
		return err
	}); err != nil {
		return "", err
	}
	for _, lane := range report.GetLanes() {
		if lane.GetFallback() && slices.ContainsFunc(standing, func(f *gatev1.Failure) bool {
			return f.GetAgent() == lane.GetAgent() && f.GetModel() == lane.GetModel()
		}) {
			lane.Verdict, lane.Reason = gatev1.Verdict_VERDICT_BLOCKED,
				cmp.Or(lane.GetReason(), "it failed a critical check in another gate")
		}
	}
	if standing = slices.DeleteFunc(standing, (*gatev1.Failure).GetFallback); len(standing) == 0 {
		return "", nil
	}
	refusal = reportjson.Happened(standing[0])
	if more := len(standing) - 1; more > 0 {
		refusal += ", and has " + words.Count(more, "more failure", "more failures") + ", which shipyard failures lists"
	}
	const advice = "a later pass does not undo that, so change the bundle or the scenario, or have an admin run"
	return fmt.Sprintf("%s; %s: shipyard failures set-aside %s --reason TEXT", refusal, advice, standing[0].GetId()), nil
}
