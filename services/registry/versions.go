package registry

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

func servingOf(v store.Version) *registryv1.Serving {
	serving := &registryv1.Serving{}
	_ = proto.Unmarshal(v.Serving, serving) // It is only shown.
	return serving
}

func modelsOf(serving *registryv1.Serving) (names []string) {
	for _, served := range serving.GetModels() {
		if !slices.Contains(names, served.GetModel()) {
			names = append(names, served.GetModel())
		}
	}
	return names
}

func toVersion(v store.Version) *registryv1.Version {
	serving := servingOf(v)
	return &registryv1.Version{
		Project: v.Project, Name: v.Name, Number: v.Number, State: registryv1.VersionState(v.State),
		Verdict: gatev1.Verdict(v.Verdict),
		Reason:  v.Reason, GateId: v.GateID, BundleDigest: serving.GetBundleDigest(), Models: modelsOf(serving),
		Warnings: v.Warnings, Drift: v.Drift, Sandbox: v.Sandbox, CreatedBy: v.CreatedBy,
		CreatedAt: timestamppb.New(v.CreatedAt),
	}
}

// version 0 is the newest.
func (r *Registry) version(ctx context.Context, agent store.Agent, number int32) (store.Version, error) {
	v, err := r.store.GetVersion(ctx, agent.Project, agent.Name, number)
	switch {
	case errors.Is(err, pgx.ErrNoRows) && number == 0:
		err = status.Errorf(codes.NotFound, "%s has not been deployed", agent.Name)
	case errors.Is(err, pgx.ErrNoRows):
		err = status.Errorf(codes.NotFound, "%s has no version %d", agent.Name, number)
	}
	return v, err
}

// An agentViewer describes agents, and reads each project's library once.
type agentViewer struct {
	*Registry
	libraries map[string]*bundlerv1.Library
	err       error
}

func (a *agentViewer) view(ctx context.Context, row store.Agent) *registryv1.Agent {
	agent := &registryv1.Agent{
		Project:     row.Project,
		Name:        row.Name,
		Team:        row.Team,
		LiveVersion: row.LiveVersion,
		Drift:       row.Drift,
		Refusal:     row.Refusal,
	}
	if latest, err := a.store.GetVersion(ctx, row.Project, row.Name, 0); err == nil {
		agent.Latest = toVersion(latest)
	} else if !errors.Is(err, pgx.ErrNoRows) {
		a.err = err
	}
	if row.LiveVersion == 0 {
		return agent
	}
	current, err := a.store.GetServing(ctx, row.Project, row.Name, row.LiveVersion)
	release := &gatev1.Release{}
	a.err = errors.Join(a.err, err, proto.Unmarshal(current.Sources, release))
	if _, read := a.libraries[row.Project]; !read {
		// A project that came only as bundles has no files to be out of date with.
		if a.libraries[row.Project], err = a.library(ctx, row.Project); status.Code(err) != codes.FailedPrecondition {
			a.err = errors.Join(a.err, err)
		}
	}
	agent.Sandbox = current.Sandbox
	if target := targetIn(a.libraries[row.Project], row.Name); target != nil {
		agent.OutOfDate = differing(release.GetSources(), target.GetSources())
	}
	return agent
}

// differing lists the keys that two maps do not agree on.
func differing(a, b map[string]string) []string {
	keys := slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
	return slices.DeleteFunc(keys, func(key string) bool { return a[key] == b[key] })
}

// ListAgents lists those within the token's scope.
func (r *Registry) ListAgents(
	ctx context.Context,
	request *registryv1.ListAgentsRequest,
) (*registryv1.ListAgentsResponse, error) {
	project, team, err := narrow(access.From(ctx), request.GetProject(), request.GetTeam())
	if err != nil {
		return nil, err
	}
	afterName, afterProject, _ := strings.Cut(request.GetPageToken(), "@")
	rows, err := r.store.ListAgents(
		ctx,
		store.ListAgentsParams{
			Project:      project,
			Team:         team,
			AfterProject: afterProject,
			AfterName:    afterName,
			PageSize:     pageSize(request) + 1,
		},
	)
	viewer, response := &agentViewer{r, map[string]*bundlerv1.Library{}, err}, &registryv1.ListAgentsResponse{}
	response.Agents, response.NextPageToken = page(request, rows, func(row store.Agent) (*registryv1.Agent, string) {
		return viewer.view(ctx, row), row.Name + "@" + row.Project
	})
	return response, viewer.err
}

// ListVersions has the newest first.
func (r *Registry) ListVersions(
	ctx context.Context,
	request *registryv1.ListVersionsRequest,
) (*registryv1.ListVersionsResponse, error) {
	agent, err := findAgent(ctx, r.store.Queries, access.From(ctx), request.GetProject(), request.GetName())
	if err != nil {
		return nil, err
	}
	before, err := cursor(request, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	rows, err := r.store.ListVersions(
		ctx,
		store.ListVersionsParams{Project: agent.Project, Name: agent.Name, Before: int32(before), PageSize: pageSize(request) + 1},
	)
	viewer := &agentViewer{r, map[string]*bundlerv1.Library{}, err}
	response := &registryv1.ListVersionsResponse{Agent: viewer.view(ctx, agent)}
	response.Versions, response.NextPageToken = page(
		request,
		rows,
		func(v store.Version) (*registryv1.Version, string) { return toVersion(v), place(int64(v.Number)) },
	)
	return response, viewer.err
}

// GetVersion describes one version.
func (r *Registry) GetVersion(
	ctx context.Context,
	request *registryv1.GetVersionRequest,
) (*registryv1.GetVersionResponse, error) {
	agent, err := findAgent(ctx, r.store.Queries, access.From(ctx), request.GetProject(), request.GetName())
	if err != nil {
		return nil, err
	}
	v, err := r.version(ctx, agent, request.GetVersion())
	return &registryv1.GetVersionResponse{Version: toVersion(v), LiveVersion: agent.LiveVersion}, err
}
