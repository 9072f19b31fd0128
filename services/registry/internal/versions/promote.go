package versions

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// check asks the runner about a version, and notes its drift.
func (s *Service) check(ctx context.Context, v *store.Version) (refusal string, err error) {
	serving := &registryv1.Serving{}
	if err := proto.Unmarshal(v.Serving, serving); err != nil {
		return "", err
	}
	result, err := s.Runner.Check(ctx, &runnerv1.CheckRequest{Serving: serving})
	v.Drift, v.Sandbox = result.GetDrift(), result.GetSandbox()
	return result.GetRefusal(), err
}

// makeLive needs the agent's lock.
func makeLive(
	ctx context.Context,
	c *store.Change,
	agent store.Agent,
	v *store.Version,
	order int64,
	actor, action string,
) error {
	v.State, v.Reason = Live, ""
	serving := &registryv1.Serving{}
	err := proto.Unmarshal(v.Serving, serving)
	c.Emit(&gatev1.VersionPromoted{Project: v.Project, Name: v.Name, Version: v.Number, BundleDigest: serving.GetBundleDigest()})
	c.Audit(actor, action, v.Project, v.Team, v.Name, map[string]any{
		"version": v.Number, "replaced": agent.LiveVersion, "bundle": serving.GetBundleDigest(), "sandbox": v.Sandbox,
		"warnings": append([]string{}, v.Warnings...), "drift": append([]string{}, v.Drift...),
	})
	return errors.Join(err, c.RetireVersion(ctx, v.Project, v.Name), saveVersion(ctx, c, v), c.SetLive(ctx, store.SetLiveParams{
		Project: v.Project, Name: v.Name, LiveVersion: v.Number, LiveOrder: order, Team: v.Team, Drift: v.Drift,
	}))
}

// servable refuses a version that did not pass, is outside the token's scope, has a failure against it or does not fit the live system.
func (s *Service) servable(ctx context.Context, v *store.Version) error {
	switch token := access.From(ctx); {
	case v.State == Gating:
		return status.Errorf(codes.FailedPrecondition, "%s v%d is still being gated", v.Name, v.Number)
	case v.State == Rejected:
		return status.Errorf(codes.FailedPrecondition, "%s v%d did not pass, so it can never be live: %s", v.Name, v.Number, v.Reason)
	case v.State == Live:
		return status.Errorf(codes.FailedPrecondition, "%s v%d is already live", v.Name, v.Number)
	case !access.Sees(token, v.Project, v.Team):
		return scope.OutOfScope(token)
	}
	refusal, err := s.clearVersion(ctx, v)
	if refusal == "" && err == nil {
		refusal, err = s.check(ctx, v)
	}
	if refusal != "" {
		return status.Errorf(codes.FailedPrecondition, "%s cannot be served: %s", v.Name, refusal)
	}
	return err
}

// clearVersion weighs the failures that are known now. It also takes away a fallback that has failed since the version's gate.
func (s *Service) clearVersion(ctx context.Context, v *store.Version) (refusal string, err error) {
	report, serving := &gatev1.Report{}, &registryv1.Serving{}
	if err := errors.Join(proto.Unmarshal(v.Report, report), proto.Unmarshal(v.Serving, serving)); err != nil {
		return "", err
	}
	refusal, err = s.Gates.ClearToShip(ctx, report, v.CreatedAt)
	return refusal, errors.Join(err, record(v, report, serving.GetSuiteDigest(), serving.GetDatabase()))
}

// lockIfUnmoved takes the agent's lock, unless a request later than the given one has changed what is live.
func lockIfUnmoved(ctx context.Context, c *store.Change, project, name string, order int64) (store.Agent, error) {
	agent, err := scope.LockAgent(ctx, c, access.From(ctx), project, name)
	if err == nil && agent.LiveOrder > order {
		err = status.Errorf(codes.Aborted, "a later request has just made %s v%d live", name, agent.LiveVersion)
	}
	return agent, err
}

// Promote makes a version live that passed.
func (s *Service) Promote(ctx context.Context, request *registryv1.PromoteRequest) (*registryv1.PromoteResponse, error) {
	token, response := access.From(ctx), &registryv1.PromoteResponse{}
	return response, s.Requests.Once(ctx, request, response, func() (func(*store.Change) error, error) {
		order, err := s.Store.NextOrder(ctx)
		if err != nil {
			return nil, err
		}
		candidate := s.heldVersion
		if len(request.GetBundle()) > 0 {
			candidate = s.importBundle
		}
		v, err := candidate(ctx, request)
		if err != nil {
			return nil, err
		}
		if err := s.servable(ctx, &v); err != nil {
			return nil, err
		}
		return func(c *store.Change) error {
			agent, err := lockIfUnmoved(ctx, c, v.Project, v.Name, order)
			if err == nil && v.Number == 0 {
				err = numberImport(ctx, c, &v, order, token.GetName())
			}
			report := &gatev1.Report{}
			if err := errors.Join(err, proto.Unmarshal(v.Report, report)); err != nil {
				return err
			}
			if agent.LiveVersion == v.Number {
				return status.Errorf(codes.FailedPrecondition, "%s v%d is already live", v.Name, v.Number)
			}
			if v.Warnings, err = weakenings(ctx, c.Queries, agent, report); err != nil {
				return err
			}
			v.Replaced = agent.LiveVersion
			err = makeLive(ctx, c, agent, &v, order, token.GetName(), "version.promoted")
			response.Version = Describe(v)
			return err
		}, nil
	})
}

func (s *Service) heldVersion(ctx context.Context, request *registryv1.PromoteRequest) (store.Version, error) {
	agent, err := scope.FindAgent(ctx, s.Store.Queries, access.From(ctx), request.GetProject(), request.GetName())
	if err != nil {
		return store.Version{}, err
	}
	if request.GetVersion() != 0 {
		return s.version(ctx, agent, request.GetVersion())
	}
	v, err := s.Store.GetNewestInState(ctx, agent.Project, agent.Name, Held)
	if errors.Is(err, pgx.ErrNoRows) {
		return v, status.Errorf(codes.FailedPrecondition, "%s has no version that is held", agent.Name)
	}
	if err == nil && v.Number < agent.LiveVersion {
		return v, status.Errorf(
			codes.FailedPrecondition,
			"the held v%d is older than the live v%d; give its number to promote it all the same",
			v.Number,
			agent.LiveVersion,
		)
	}
	return v, err
}

// Rollback makes an earlier version live again.
func (s *Service) Rollback(ctx context.Context, request *registryv1.RollbackRequest) (*registryv1.RollbackResponse, error) {
	token, response := access.From(ctx), &registryv1.RollbackResponse{}
	return response, s.Requests.Once(ctx, request, response, func() (func(*store.Change) error, error) {
		order, err := s.Store.NextOrder(ctx)
		if err != nil {
			return nil, err
		}
		before, err := scope.FindAgent(ctx, s.Store.Queries, token, request.GetProject(), request.GetName())
		if err != nil {
			return nil, err
		}
		v, err := s.rollbackTarget(ctx, before, request.GetVersion())
		if err == nil {
			err = s.servable(ctx, &v)
		}
		if response.Version, response.ReplacedVersion = Describe(v), before.LiveVersion; err != nil || request.GetDryRun() {
			return nil, err
		}
		return func(c *store.Change) error {
			agent, err := lockIfUnmoved(ctx, c, v.Project, v.Name, order)
			if err == nil && agent.LiveVersion != before.LiveVersion {
				err = status.Errorf(codes.Aborted, "%s v%d became live during the rollback", v.Name, agent.LiveVersion)
			}
			if err != nil {
				return err
			}
			// It keeps the version that it first replaced, so a second rollback goes further back.
			err = makeLive(ctx, c, agent, &v, order, token.GetName(), "version.rolled_back")
			response.Version = Describe(v)
			return err
		}, nil
	})
}

func (s *Service) rollbackTarget(ctx context.Context, agent store.Agent, number int32) (store.Version, error) {
	if agent.LiveVersion == 0 {
		return store.Version{}, status.Errorf(codes.FailedPrecondition, "%s has no live version", agent.Name)
	}
	if number == 0 {
		current, err := s.version(ctx, agent, agent.LiveVersion)
		if number = current.Replaced; err == nil && number == 0 {
			err = status.Errorf(codes.FailedPrecondition, "no version of %s was live before v%d", agent.Name, agent.LiveVersion)
		}
		if err != nil {
			return current, err
		}
	}
	v, err := s.version(ctx, agent, number)
	if err == nil && v.State == Held {
		err = status.Errorf(codes.FailedPrecondition, "%s v%d is held and was never live; promote it instead", v.Name, v.Number)
	}
	return v, err
}
