package versions

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
	"github.com/shipyard-dev/shipyard/services/registry/internal/verdict"
)

// OnGateDecided settles a deploy's version.
func (s *Service) OnGateDecided(ctx context.Context, event *gatev1.GateDecided, delivery bus.Delivery) error {
	v, err := s.Store.GetVersionOfGate(ctx, event.GetGateId())
	if errors.Is(err, pgx.ErrNoRows) || err == nil && v.State != Gating {
		return nil
	}
	if err != nil {
		return err
	}
	gate, err := s.Store.GetGate(ctx, v.GateID)
	report := &gatev1.Report{}
	if err := errors.Join(err, proto.Unmarshal(gate.Report, report)); err != nil {
		return err
	}
	if gate.Rejection == nil {
		if err := s.assess(ctx, &v, report, delivery.Count >= bus.MaxDeliveries-1); err != nil {
			return err
		}
	}
	defer s.Gates.Moved.Signal()
	return s.Store.Commit(ctx, func(c *store.Change) error {
		agent, err := c.LockAgent(ctx, v.Project, v.Name, "")
		if err != nil {
			return err
		}
		if now, err := c.GetVersionOfGate(ctx, v.GateID); err != nil || now.State != Gating {
			return err
		}
		if gate.Rejection != nil {
			c.Audit(v.CreatedBy, "deploy.invalid", v.Project, agent.Team, v.Name, map[string]any{"gate": v.GateID})
			return errors.Join(c.DropVersion(ctx, v.Project, v.Name, v.Number), c.DropAgentIfUnused(ctx, v.Project, v.Name))
		}
		return s.settle(ctx, c, agent, &v, report)
	})
}

// assess works out what is to become of a version, short of the race for being live.
func (s *Service) assess(ctx context.Context, v *store.Version, report *gatev1.Report, lastTry bool) error {
	suite := &gatev1.Suite{}
	if report.GetSuiteDigest() != "" {
		if err := s.Blobs.GetMessage(ctx, report.GetSuiteDigest(), suite); err != nil {
			return err
		}
	}
	var harm string
	if report.GetVerdict() == gatev1.Verdict_VERDICT_PASSED {
		var err error
		if harm, err = s.Gates.ClearToShip(ctx, report, v.CreatedAt); err != nil {
			return err
		}
	}
	if err := record(v, report, report.GetSuiteDigest(), suite.GetDatabase()); err != nil {
		return err
	}
	switch {
	case report.GetVerdict() != gatev1.Verdict_VERDICT_PASSED:
		v.State, v.Reason = Rejected, report.GetReason()
	case report.GetReplayed():
		v.State, v.Reason = Rejected, "its verdict was replayed from a recording"
	case report.GetPartial():
		v.State, v.Reason = Rejected, "only a part of the suite was played"
	case harm != "":
		v.State, v.Reason = Refused, harm
	case v.Hold:
		v.State, v.Reason = Held, "it is held for promotion"
	default:
		refusal, err := s.check(ctx, v)
		if err != nil && !lastTry {
			return err
		}
		if v.State = Live; err != nil {
			v.State, v.Reason = Held, "it could not be checked against the live database: "+status.Convert(err).Message()
		} else if refusal != "" {
			v.State, v.Reason = Refused, refusal
		}
	}
	return nil
}

// record fills a version in from its report.
func record(v *store.Version, report *gatev1.Report, suiteDigest string, database *twinv1.Database) error {
	serving := &registryv1.Serving{
		Project: v.Project, Name: v.Name, Version: v.Number, BundleDigest: report.GetBundleDigest(), SuiteDigest: suiteDigest,
		Database: database, UsedTables: report.GetObserved().GetTables(), UsedColumns: report.GetObserved().GetColumns(),
		RowRules: report.GetRowRules(),
	}
	for _, lane := range report.GetLanes() {
		if lane.GetAgent() != "" && (!lane.GetFallback() || lane.GetVerdict() == gatev1.Verdict_VERDICT_PASSED) {
			served := &registryv1.ServedModel{Agent: lane.GetAgent(), Model: reportjson.ModelOf(report, lane)}
			serving.Models = append(serving.Models, served)
		}
	}
	serving.Server = !slices.ContainsFunc(
		serving.GetModels(),
		func(m *registryv1.ServedModel) bool { return m.GetAgent() == v.Name },
	)
	v.Verdict, v.Team = int32(report.GetVerdict()), report.GetRelease().GetTeam()
	var errs [3]error
	v.Report, errs[0] = proto.Marshal(report)
	v.Serving, errs[1] = proto.Marshal(serving)
	v.Sources, errs[2] = proto.Marshal(&gatev1.Release{Sources: report.GetRelease().GetSources()})
	return errors.Join(errs[:]...)
}

func (s *Service) settle(
	ctx context.Context,
	c *store.Change,
	agent store.Agent,
	v *store.Version,
	report *gatev1.Report,
) (err error) {
	if v.Warnings, err = weakenings(ctx, c.Queries, agent, report); err != nil {
		return err
	}
	if v.State == Live && v.RequestOrder < agent.LiveOrder {
		v.State, v.Reason = Superseded, fmt.Sprintf("a later request has already made v%d live", agent.LiveVersion)
	}
	c.Audit(v.CreatedBy, "deploy.verdict", v.Project, v.Team, v.Name, map[string]any{
		"version": v.Number, "verdict": verdict.Name(report.GetVerdict()), "bundle": report.GetBundleDigest(),
		"suite":  report.GetSuiteDigest(),
		"reason": v.Reason, "warnings": append([]string{}, v.Warnings...),
	})
	if report.GetRelease() != nil {
		teamErr := c.SetTeamUnlessLive(ctx, v.Project, v.Name, v.Team)
		if err := errors.Join(teamErr, s.Projects.AdoptSource(ctx, c, v, v.State != Rejected)); err != nil {
			return err
		}
	}
	if v.State == Live {
		v.Replaced = agent.LiveVersion
		return makeLive(ctx, c, agent, v, v.RequestOrder, v.CreatedBy, "version.promoted")
	}
	return saveVersion(ctx, c, v)
}

// weakenings compares a gate with that of the live version.
func weakenings(ctx context.Context, q *store.Queries, agent store.Agent, report *gatev1.Report) ([]string, error) {
	if agent.LiveVersion == 0 || report.GetRelease() == nil {
		return nil, nil
	}
	current, err := q.GetVersion(ctx, agent.Project, agent.Name, agent.LiveVersion)
	before := &gatev1.Report{}
	err = errors.Join(err, proto.Unmarshal(current.Report, before))
	return verdict.Weakenings(before, report), err
}

func saveVersion(ctx context.Context, c *store.Change, v *store.Version) error {
	return c.SaveVersion(ctx, store.SaveVersionParams{
		Project: v.Project, Name: v.Name, Number: v.Number, State: v.State, Verdict: v.Verdict, Reason: v.Reason,
		Team:   v.Team,
		Report: v.Report, Serving: v.Serving, Sources: v.Sources, Sandbox: v.Sandbox, Replaced: v.Replaced,
		Warnings: v.Warnings, Drift: v.Drift,
	})
}
