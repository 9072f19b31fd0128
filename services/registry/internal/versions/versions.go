package versions

import (
	"context"
	"errors"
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
	"github.com/shipyard-dev/shipyard/services/registry/internal/paging"
	"github.com/shipyard-dev/shipyard/services/registry/internal/projects"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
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

// Describe gives a version as the API shows it.
func Describe(v store.Version) *registryv1.Version {
	serving := servingOf(v)
	return &registryv1.Version{
		Project: v.Project, Name: v.Name, Number: v.Number, State: registryv1.VersionState(v.State),
		Verdict: gatev1.Verdict(v.Verdict),
		Reason:  v.Reason, GateId: v.GateID, BundleDigest: serving.GetBundleDigest(), Models: modelsOf(serving),
		Warnings: v.Warnings, Drift: v.Drift, Sandbox: v.Sandbox, CreatedBy: v.CreatedBy,
		CreatedAt: timestamppb.New(v.CreatedAt), ReplacedVersion: v.Replaced,
	}
}

// version 0 is the newest.
func (s *Service) version(ctx context.Context, agent store.Agent, number int32) (store.Version, error) {
	v, err := s.Store.GetVersion(ctx, agent.Project, agent.Name, number)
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
	*Service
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
	if latest, err := a.Store.GetVersion(ctx, row.Project, row.Name, 0); err == nil {
		agent.Latest = Describe(latest)
	} else if !errors.Is(err, pgx.ErrNoRows) {
		a.err = err
	}
	if row.LiveVersion == 0 {
		return agent
	}
	current, err := a.Store.GetServing(ctx, row.Project, row.Name, row.LiveVersion)
	release := &gatev1.Release{}
	a.err = errors.Join(a.err, err, proto.Unmarshal(current.Sources, release))
	if _, read := a.libraries[row.Project]; !read {
		// A project that came only as bundles has no files to be out of date with.
		if a.libraries[row.Project], err = a.Projects.Library(ctx, row.Project); status.Code(err) != codes.FailedPrecondition {
			a.err = errors.Join(a.err, err)
		}
	}
	agent.Sandbox = current.Sandbox
	if target := projects.TargetIn(a.libraries[row.Project], row.Name); target != nil {
		agent.OutOfDate = projects.Differing(release.GetSources(), target.GetSources())
	}
	return agent
}

// ListAgents lists those within the token's scope.
func (s *Service) ListAgents(
	ctx context.Context,
	request *registryv1.ListAgentsRequest,
) (*registryv1.ListAgentsResponse, error) {
	project, team, err := scope.Narrow(access.From(ctx), request.GetProject(), request.GetTeam())
	if err != nil {
		return nil, err
	}
	afterName, afterProject, _ := strings.Cut(request.GetPageToken(), "@")
	rows, err := s.Store.ListAgents(
		ctx,
		store.ListAgentsParams{
			Project:      project,
			Team:         team,
			AfterProject: afterProject,
			AfterName:    afterName,
			PageSize:     paging.Size(request) + 1,
		},
	)
	viewer, response := &agentViewer{s, map[string]*bundlerv1.Library{}, err}, &registryv1.ListAgentsResponse{}
	response.Agents, response.NextPageToken = paging.Of(request, rows, func(row store.Agent) (*registryv1.Agent, string) {
		return viewer.view(ctx, row), row.Name + "@" + row.Project
	})
	return response, viewer.err
}

// ListVersions has the newest first.
func (s *Service) ListVersions(
	ctx context.Context,
	request *registryv1.ListVersionsRequest,
) (*registryv1.ListVersionsResponse, error) {
	agent, err := scope.FindAgent(ctx, s.Store.Queries, access.From(ctx), request.GetProject(), request.GetName())
	if err != nil {
		return nil, err
	}
	before, err := paging.Cursor(request, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	rows, err := s.Store.ListVersions(
		ctx,
		store.ListVersionsParams{Project: agent.Project, Name: agent.Name, Before: int32(before), PageSize: paging.Size(request) + 1},
	)
	viewer := &agentViewer{s, map[string]*bundlerv1.Library{}, err}
	response := &registryv1.ListVersionsResponse{Agent: viewer.view(ctx, agent)}
	response.Versions, response.NextPageToken = paging.Of(
		request,
		rows,
		func(v store.Version) (*registryv1.Version, string) { return Describe(v), paging.Token(int64(v.Number)) },
	)
	return response, errors.Join(viewer.err, s.addSummaries(ctx, response.GetVersions(), rows))
}

// GetVersion describes one version.
func (s *Service) GetVersion(
	ctx context.Context,
	request *registryv1.GetVersionRequest,
) (*registryv1.GetVersionResponse, error) {
	agent, err := scope.FindAgent(ctx, s.Store.Queries, access.From(ctx), request.GetProject(), request.GetName())
	if err != nil {
		return nil, err
	}
	v, err := s.version(ctx, agent, request.GetVersion())
	return &registryv1.GetVersionResponse{Version: Describe(v), LiveVersion: agent.LiveVersion}, err
}
