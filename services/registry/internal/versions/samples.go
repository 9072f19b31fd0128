package versions

import (
	"context"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
)

const mostSamples = 1000

// ListSamples returns the conversations of the live version's scenarios.
func (s *Service) ListSamples(
	ctx context.Context,
	request *registryv1.ListSamplesRequest,
) (*registryv1.ListSamplesResponse, error) {
	agent, err := scope.FindAgent(ctx, s.Store.Queries, access.From(ctx), request.GetProject(), request.GetName())
	if err != nil || agent.LiveVersion == 0 {
		return &registryv1.ListSamplesResponse{}, err
	}
	v, err := s.version(ctx, agent, agent.LiveVersion)
	suite, response := &gatev1.Suite{}, &registryv1.ListSamplesResponse{}
	if digest := servingOf(v).GetSuiteDigest(); digest != "" {
		err = s.Blobs.GetMessage(ctx, digest, suite)
	}
	for _, scenario := range suite.GetScenarios() {
		sample := &registryv1.Sample{CallerJson: scenario.GetCallerJson()}
		for _, turn := range scenario.GetTurns() {
			sample.Messages = append(sample.Messages, turn.GetUser())
		}
		if len(sample.GetMessages()) > 0 && len(response.GetSamples()) < mostSamples {
			response.Samples = append(response.Samples, sample)
		}
	}
	return response, err
}
