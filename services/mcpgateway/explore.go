package mcpgateway

import (
	"context"
	"errors"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
)

type exploreInput struct {
	inProject
	Name    string `json:"name"              jsonschema:"The name of an agent or a server."`
	Seconds int32  `json:"seconds,omitempty" jsonschema:"How long to search; 10 by default, and up to 120."`
	Calls   int32  `json:"calls,omitempty"   jsonschema:"How many calls to make, in place of seconds. The same seed then gives the same result."`
	Seed    int64  `json:"seed,omitempty"    jsonschema:"Another number tries other calls."`
}

func explore(ctx context.Context, c *call, in exploreInput) (object, error) {
	response, err := c.api.Explore(ctx, &registryv1.ExploreRequest{
		Project: in.Project, Name: in.Name, Budget: &gatev1.Budget{Seconds: in.Seconds, Calls: in.Calls, Seed: in.Seed},
	})
	if err != nil {
		return nil, err
	}
	if len(response.GetProblems()) > 0 {
		return object{
				"problems": reportjson.OfProblems(response.GetProblems()),
			}, errors.New(
				"nothing was searched; mend the problems first",
			)
	}
	found := reportjson.OfExploration(response.GetReport())
	if found.Incomplete != "" {
		err = errors.New("the search is incomplete: " + found.Incomplete)
	}
	return object{
		"name": found.Name, "calls": found.Calls, "seed": found.Seed, "findings": found.Findings, "exposure": found.Exposure,
		"never_succeeded": found.NeverSucceeded, "never_fired": found.NeverFired, "note": found.Note,
	}, err
}
