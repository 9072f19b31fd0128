package registry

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

func (r *Registry) planOf(ctx context.Context, id string) (numberedPlan, error) {
	plan, cached := r.plans.Get(id)
	if cached {
		return plan, nil
	}
	gate, err := r.store.GetGate(ctx, id)
	plan.report = &gatev1.Report{}
	if err := errors.Join(err, proto.Unmarshal(gate.Report, plan.report)); err != nil || gate.State == building {
		return plan, err
	}
	for _, place := range verdict.Attempts(plan.report) {
		plan.places = append(plan.places, place)
	}
	r.plans.Add(id, plan)
	return plan, nil
}

// rememberFailure stores a critical failure as soon as it is known, so that it stands even if its gate is
// cancelled, has ended, or never gets a verdict.
func (r *Registry) rememberFailure(ctx context.Context, event *gatev1.AttemptGraded) error {
	plan, err := r.planOf(ctx, event.GetGateId())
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
	return r.commit(ctx, func(c *change) error {
		known, err := r.lockFailures(ctx, c, failure.GetBundleDigest(), failure.GetId())
		switch {
		case err != nil:
			return err
		case len(known) == 0:
			return r.saveFailure(ctx, c, failure)
		case failures.Repeat(known[0], failure):
			return r.saveFailure(ctx, c, known[0])
		}
		return nil
	})
}

// weighFailures lists what stands against the bundle of a verdict that was asked for at some time. A whole
// pass after a failure, on a suite without the failure's rules, shows that those have been changed.
func (r *Registry) weighFailures(
	ctx context.Context,
	c *change,
	report *gatev1.Report,
	askedAt time.Time,
) ([]*gatev1.Failure, error) {
	all, err := r.lockFailures(ctx, c, report.GetBundleDigest(), "")
	if err != nil || len(all) == 0 {
		return nil, err
	}
	suite := failures.SuiteOf(report)
	whole := report.GetVerdict() == gatev1.Verdict_VERDICT_PASSED && !report.GetPartial() && !report.GetReplayed() &&
		suite != nil
	for _, f := range failures.Standing(all, report) {
		if whole && askedAt.After(f.GetLastFailedAt().AsTime()) && !suite.Keeps(f) {
			f.RulesChanged = true
			err = errors.Join(err, r.saveFailure(ctx, c, f))
		}
	}
	return failures.Standing(all, report), err
}

// mentionFailures adds other gates' failures to a report, and leaves its verdict as it is.
func (r *Registry) mentionFailures(
	ctx context.Context,
	c *change,
	gateID string,
	report *gatev1.Report,
	askedAt time.Time,
) error {
	standing, err := r.weighFailures(ctx, c, report, askedAt)
	suite := failures.SuiteOf(report)
	standing = slices.DeleteFunc(standing, func(f *gatev1.Failure) bool { return f.GetGateId() == gateID || !suite.Keeps(f) })
	report.EarlierFailures = standing[:min(len(standing), mostMentioned)]
	return err
}

// clearToShip is on every road from a pass to a live version, a signed bundle or an image. It gives a
// refusal if a failure stands against the bundle. One of a fallback model blocks only its lane of the report.
func (r *Registry) clearToShip(ctx context.Context, report *gatev1.Report, askedAt time.Time) (refusal string, err error) {
	var standing []*gatev1.Failure
	if err := r.commit(ctx, func(c *change) (err error) {
		standing, err = r.weighFailures(ctx, c, report, askedAt)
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
	return fmt.Sprintf(
		"%s; a later pass does not undo that, so change the bundle or the scenario, or have an admin run: shipyard failures set-aside %s --reason TEXT",
		refusal,
		standing[0].GetId(),
	), nil
}
