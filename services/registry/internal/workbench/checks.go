package workbench

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/report/suitecheck"
	"github.com/shipyard-dev/shipyard/services/registry/internal/projects"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// checkOf makes the request for the check of an agent that the token can see.
func (s *Service) checkOf(ctx context.Context, project, name string) (*gatev1.GateRequest, error) {
	request, err := s.Projects.Complete(ctx, &gatev1.GateRequest{Project: project, Name: name, Check: true})
	if err != nil {
		return nil, err
	}
	library, err := s.Projects.Describe(ctx, request.GetSourceDigest())
	if target := projects.TargetIn(library, name); err == nil &&
		(target == nil || !access.Sees(access.From(ctx), request.GetProject(), target.GetTeam())) {
		err = status.Errorf(codes.NotFound, "the project's files have no agent %.100q", name)
	}
	return request, err
}

// CheckAgent runs a check of an agent, and keeps what it shows.
func (s *Service) CheckAgent(ctx context.Context, ask *registryv1.CheckAgentRequest) (*registryv1.CheckAgentResponse, error) {
	request, err := s.checkOf(ctx, ask.GetProject(), ask.GetName())
	if err != nil {
		return nil, err
	}
	outcome, err := s.Gates.GateUncounted(ctx, request)
	if err != nil || len(outcome.Problems) > 0 {
		return &registryv1.CheckAgentResponse{Problems: outcome.Problems}, err
	}
	check := toCheck(outcome.Report)
	encoded, err := proto.Marshal(check)
	if err == nil {
		err = s.Store.SetAgentCheck(
			ctx,
			store.SetAgentCheckParams{
				Project:      request.GetProject(),
				Name:         request.GetName(),
				SourceDigest: request.GetSourceDigest(),
				Result:       encoded,
			},
		)
	}
	return &registryv1.CheckAgentResponse{Check: check}, err
}

func toCheck(report *gatev1.Report) *registryv1.AgentCheck {
	read := suitecheck.Read(report)
	check := &registryv1.AgentCheck{
		CheckedAt: timestamppb.Now(), Scenarios: int32(len(read.Scenarios)), Failed: int32(read.Failed()),
		NotGraded: read.Incomplete(), Mutants: int32(read.Mutants), Killed: int32(read.Killed),
	}
	for _, section := range read.Sections() {
		findings := &registryv1.Findings{Title: section.Title, Total: int32(len(section.Findings))}
		for _, finding := range section.Findings {
			findings.Findings = append(findings.Findings, &registryv1.Finding{Scenario: finding.Scenario, Text: finding.Text})
		}
		check.Findings = append(check.Findings, findings)
	}
	for _, part := range suitecheck.Cover(report, nil).Parts() {
		check.Coverage = append(
			check.Coverage,
			&registryv1.Coverage{Title: part.Title, Total: int32(part.Total), Unexercised: part.Unexercised},
		)
	}
	return check
}

// GetAgentCheck returns the latest check of an agent, and its latest search.
func (s *Service) GetAgentCheck(
	ctx context.Context,
	ask *registryv1.GetAgentCheckRequest,
) (*registryv1.GetAgentCheckResponse, error) {
	request, err := s.checkOf(ctx, ask.GetProject(), ask.GetName())
	if err != nil {
		return nil, err
	}
	response, err := s.latestExploration(ctx, request)
	if err != nil {
		return nil, err
	}
	stored, err := s.Store.GetAgentCheck(ctx, request.GetProject(), request.GetName())
	if errors.Is(err, pgx.ErrNoRows) {
		return response, nil
	}
	response.Check, response.Stale = &registryv1.AgentCheck{}, stored.SourceDigest != request.GetSourceDigest()
	return response, errors.Join(err, proto.Unmarshal(stored.Result, response.GetCheck()))
}

// TryTool makes one call on a twin.
func (s *Service) TryTool(ctx context.Context, request *registryv1.TryToolRequest) (*registryv1.TryToolResponse, error) {
	w, err := s.openTool(ctx, request.GetProject(), request.GetName())
	if err != nil {
		return nil, err
	}
	if projects.ToolIn(w.library, w.GetName()) == nil {
		return nil, status.Errorf(codes.NotFound, "there is no tool %q", w.GetName())
	}
	w.Try = &gatev1.ToolTry{ArgumentsJson: request.GetCall().GetArgumentsJson()}
	if w.Try.CallerJson, err = scope.ParseCaller(request.GetCall().GetCallerJson()); err != nil {
		return nil, err
	}
	outcome, err := s.Gates.GateUncounted(ctx, w.GateRequest)
	if err != nil || len(outcome.Problems) > 0 {
		return &registryv1.TryToolResponse{Problems: outcome.Problems}, err
	}
	for _, lane := range outcome.Report.GetLanes() {
		if attempts := lane.GetScenarios()[0].GetAttempts(); len(attempts) > 0 {
			return &registryv1.TryToolResponse{Attempt: attempts[0]}, nil
		}
	}
	return nil, status.Errorf(codes.Unavailable, "the call was not made: %s", outcome.Report.GetReason())
}
