package registry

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
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// check asks the runner about a version, and notes its drift.
func (r *Registry) check(ctx context.Context, v *store.Version) (refusal string, err error) {
	serving := &registryv1.Serving{}
	if err := proto.Unmarshal(v.Serving, serving); err != nil {
		return "", err
	}
	result, err := r.Runner.Check(ctx, &runnerv1.CheckRequest{Serving: serving})
	v.Drift, v.Sandbox = result.GetDrift(), result.GetSandbox()
	return result.GetRefusal(), err
}

// makeLive needs the agent's lock.
func (c *change) makeLive(ctx context.Context, agent store.Agent, v *store.Version, order int64, actor, action string) error {
	v.State, v.Reason = live, ""
	serving := &registryv1.Serving{}
	err := proto.Unmarshal(v.Serving, serving)
	c.emit(&gatev1.VersionPromoted{Project: v.Project, Name: v.Name, Version: v.Number, BundleDigest: serving.GetBundleDigest()})
	c.audit(actor, action, v.Project, v.Team, v.Name, map[string]any{
		"version": v.Number, "replaced": agent.LiveVersion, "bundle": serving.GetBundleDigest(), "sandbox": v.Sandbox,
		"warnings": append([]string{}, v.Warnings...), "drift": append([]string{}, v.Drift...),
	})
	return errors.Join(err, c.RetireVersion(ctx, v.Project, v.Name), c.saveVersion(ctx, v), c.SetLive(ctx, store.SetLiveParams{
		Project: v.Project, Name: v.Name, LiveVersion: v.Number, LiveOrder: order, Team: v.Team, Drift: v.Drift,
	}))
}

// servable refuses a version that did not pass, is outside the token's scope, has a failure against it or does not fit the live system.
func (r *Registry) servable(ctx context.Context, v *store.Version) error {
	switch token := access.From(ctx); {
	case v.State == gating:
		return status.Errorf(codes.FailedPrecondition, "%s v%d is still being gated", v.Name, v.Number)
	case v.State == rejected:
		return status.Errorf(codes.FailedPrecondition, "%s v%d did not pass, so it can never be live: %s", v.Name, v.Number, v.Reason)
	case v.State == live:
		return status.Errorf(codes.FailedPrecondition, "%s v%d is already live", v.Name, v.Number)
	case !access.Sees(token, v.Project, v.Team):
		return outOfScope(token)
	}
	refusal, err := r.clearVersion(ctx, v)
	if refusal == "" && err == nil {
		refusal, err = r.check(ctx, v)
	}
	if refusal != "" {
		return status.Errorf(codes.FailedPrecondition, "%s cannot be served: %s", v.Name, refusal)
	}
	return err
}

// clearVersion weighs the failures that are known now. It also takes away a fallback that has failed since the version's gate.
func (r *Registry) clearVersion(ctx context.Context, v *store.Version) (refusal string, err error) {
	report, serving := &gatev1.Report{}, &registryv1.Serving{}
	if err := errors.Join(proto.Unmarshal(v.Report, report), proto.Unmarshal(v.Serving, serving)); err != nil {
		return "", err
	}
	refusal, err = r.clearToShip(ctx, report, v.CreatedAt)
	return refusal, errors.Join(err, record(v, report, serving.GetSuiteDigest(), serving.GetDatabase()))
}

// lockIfUnmoved takes the agent's lock, unless a request later than the given one has changed what is live.
func lockIfUnmoved(ctx context.Context, c *change, project, name string, order int64) (store.Agent, error) {
	agent, err := lockAgent(ctx, c, access.From(ctx), project, name)
	if err == nil && agent.LiveOrder > order {
		err = status.Errorf(codes.Aborted, "a later request has just made %s v%d live", name, agent.LiveVersion)
	}
	return agent, err
}

// Promote makes a version live that passed.
func (r *Registry) Promote(ctx context.Context, request *registryv1.PromoteRequest) (*registryv1.PromoteResponse, error) {
	token, response := access.From(ctx), &registryv1.PromoteResponse{}
	return response, r.once(ctx, request, response, func() (func(*change) error, error) {
		order, err := r.store.NextOrder(ctx)
		if err != nil {
			return nil, err
		}
		candidate := r.heldVersion
		if len(request.GetBundle()) > 0 {
			candidate = r.importBundle
		}
		v, err := candidate(ctx, request)
		if err != nil {
			return nil, err
		}
		if err := r.servable(ctx, &v); err != nil {
			return nil, err
		}
		return func(c *change) error {
			agent, err := lockIfUnmoved(ctx, c, v.Project, v.Name, order)
			if err == nil && v.Number == 0 {
				err = c.numberImport(ctx, &v, order, token.GetName())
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
			err = c.makeLive(ctx, agent, &v, order, token.GetName(), "version.promoted")
			response.Version = toVersion(v)
			return err
		}, nil
	})
}

func (r *Registry) heldVersion(ctx context.Context, request *registryv1.PromoteRequest) (store.Version, error) {
	agent, err := findAgent(ctx, r.store.Queries, access.From(ctx), request.GetProject(), request.GetName())
	if err != nil {
		return store.Version{}, err
	}
	if request.GetVersion() != 0 {
		return r.version(ctx, agent, request.GetVersion())
	}
	v, err := r.store.GetNewestInState(ctx, agent.Project, agent.Name, held)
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
func (r *Registry) Rollback(ctx context.Context, request *registryv1.RollbackRequest) (*registryv1.RollbackResponse, error) {
	token, response := access.From(ctx), &registryv1.RollbackResponse{}
	return response, r.once(ctx, request, response, func() (func(*change) error, error) {
		order, err := r.store.NextOrder(ctx)
		if err != nil {
			return nil, err
		}
		before, err := findAgent(ctx, r.store.Queries, token, request.GetProject(), request.GetName())
		if err != nil {
			return nil, err
		}
		v, err := r.rollbackTarget(ctx, before, request.GetVersion())
		if err == nil {
			err = r.servable(ctx, &v)
		}
		if response.Version, response.ReplacedVersion = toVersion(v), before.LiveVersion; err != nil || request.GetDryRun() {
			return nil, err
		}
		return func(c *change) error {
			agent, err := lockIfUnmoved(ctx, c, v.Project, v.Name, order)
			if err == nil && agent.LiveVersion != before.LiveVersion {
				err = status.Errorf(codes.Aborted, "%s v%d became live during the rollback", v.Name, agent.LiveVersion)
			}
			if err != nil {
				return err
			}
			// It keeps the version that it first replaced, so a second rollback goes further back.
			err = c.makeLive(ctx, agent, &v, order, token.GetName(), "version.rolled_back")
			response.Version = toVersion(v)
			return err
		}, nil
	})
}

func (r *Registry) rollbackTarget(ctx context.Context, agent store.Agent, number int32) (store.Version, error) {
	if agent.LiveVersion == 0 {
		return store.Version{}, status.Errorf(codes.FailedPrecondition, "%s has no live version", agent.Name)
	}
	if number == 0 {
		current, err := r.version(ctx, agent, agent.LiveVersion)
		if number = current.Replaced; err == nil && number == 0 {
			err = status.Errorf(codes.FailedPrecondition, "no version of %s was live before v%d", agent.Name, agent.LiveVersion)
		}
		if err != nil {
			return current, err
		}
	}
	v, err := r.version(ctx, agent, number)
	if err == nil && v.State == held {
		err = status.Errorf(codes.FailedPrecondition, "%s v%d is held and was never live; promote it instead", v.Name, v.Number)
	}
	return v, err
}
