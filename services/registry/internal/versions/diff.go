package versions

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/projects"
	"github.com/shipyard-dev/shipyard/services/registry/internal/scope"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// DiffVersions says what differs between two versions' bundles, and between their checks.
func (s *Service) DiffVersions(
	ctx context.Context,
	request *registryv1.DiffVersionsRequest,
) (*registryv1.DiffVersionsResponse, error) {
	agent, err := scope.FindAgent(ctx, s.Store.Queries, access.From(ctx), request.GetProject(), request.GetName())
	if err != nil {
		return nil, err
	}
	from, err := s.spell(ctx, agent, request.GetFromVersion())
	if err != nil {
		return nil, err
	}
	to, err := s.spell(ctx, agent, request.GetToVersion())
	if err != nil {
		return nil, err
	}
	response := &registryv1.DiffVersionsResponse{}
	differing, checks := projects.Differing(from.items, to.items), map[string]bool{}
	for _, item := range differing {
		if from.report.GetRelease().GetChecks()[item]+to.report.GetRelease().GetChecks()[item] != "" {
			checks[item] = true
		}
	}
	fromTexts, fromErr := s.checkTexts(ctx, from.report, checks)
	toTexts, toErr := s.checkTexts(ctx, to.report, checks)
	if err := errors.Join(fromErr, toErr); err != nil {
		return nil, err
	}
	for _, item := range differing {
		before, after := from.items[item], to.items[item]
		difference := &registryv1.Difference{Item: item, Change: "changed"}
		switch {
		case before == "":
			difference.Change = "added"
		case after == "":
			difference.Change = "removed"
		}
		// A check is a fingerprint, and its text may not be known on both sides.
		known := !checks[item] || (before == "") == (fromTexts[item] == "") && (after == "") == (toTexts[item] == "")
		if checks[item] {
			before, after = fromTexts[item], toTexts[item]
		}
		if known {
			_, difference.Diff, _ = strings.Cut(string(diff.Diff(from.name, []byte(before), to.name, []byte(after))), "\n")
		}
		response.Differences = append(response.Differences, difference)
	}
	return response, nil
}

// A spelling has the text of each item of a version.
type spelling struct {
	name   string
	items  map[string]string
	report *gatev1.Report
}

func (s *Service) spell(ctx context.Context, agent store.Agent, number int32) (spelling, error) {
	v, err := s.version(ctx, agent, number)
	if err != nil {
		return spelling{}, err
	}
	report := &gatev1.Report{}
	if proto.Unmarshal(v.Report, report) != nil || report.GetBundleDigest() == "" {
		return spelling{}, status.Errorf(codes.FailedPrecondition, "%s v%d has no bundle yet", v.Name, v.Number)
	}
	b, err := bundle.Load(ctx, s.Blobs, report.GetBundleDigest())
	if err != nil {
		return spelling{}, err
	}
	spelt := spelling{fmt.Sprint("v", v.Number), map[string]string{}, report}
	add := func(item string, value any) {
		var text strings.Builder
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		err, spelt.items[item] = errors.Join(err, encoder.Encode(value)), strings.ReplaceAll(text.String(), `\n`, "\n")
	}
	for _, a := range b.Agents {
		spelt.items["prompt of "+a.Name], a.Prompt, a.Goal = a.Prompt+"\n", "", ""
		add("agent "+a.Name, a)
	}
	for _, tool := range b.Tools {
		add("tool "+tool.Name, tool)
	}
	for _, policy := range b.Policies {
		add("policy "+policy.Name, policy)
	}
	add("database", b.Database)
	add("server", b.Server)
	for _, upstream := range b.Upstreams {
		add("upstream "+upstream.Name, upstream)
	}
	for _, lane := range report.GetLanes() {
		if !lane.GetFallback() && lane.GetAgent() != "" {
			spelt.items["gate of "+lane.GetAgent()] = fmt.Sprintf(
				"min_pass_rate: %s\nruns_per_scenario: %d\n",
				lane.GetMinPassRate(),
				lane.GetRuns(),
			)
			if rate := lane.GetMaxViolationRate(); rate != "" {
				spelt.items["gate of "+lane.GetAgent()] += "max_violation_rate: " + rate + "\n"
			}
		}
	}
	for check, fingerprint := range report.GetRelease().GetChecks() {
		spelt.items[check] = fingerprint
	}
	return spelt, err
}
