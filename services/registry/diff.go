package registry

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
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// DiffVersions says what differs between two versions' bundles, and between their checks.
func (r *Registry) DiffVersions(
	ctx context.Context,
	request *registryv1.DiffVersionsRequest,
) (*registryv1.DiffVersionsResponse, error) {
	agent, err := findAgent(ctx, r.store.Queries, access.From(ctx), request.GetProject(), request.GetName())
	if err != nil {
		return nil, err
	}
	from, err := r.spell(ctx, agent, request.GetFromVersion())
	if err != nil {
		return nil, err
	}
	to, err := r.spell(ctx, agent, request.GetToVersion())
	if err != nil {
		return nil, err
	}
	response := &registryv1.DiffVersionsResponse{}
	for _, item := range differing(from.items, to.items) {
		before, after := from.items[item], to.items[item]
		difference := &registryv1.Difference{Item: item, Change: "changed"}
		switch {
		case before == "":
			difference.Change = "added"
		case after == "":
			difference.Change = "removed"
		}
		// A check is only a fingerprint, which has no line end.
		if strings.HasSuffix(before+after, "\n") {
			_, difference.Diff, _ = strings.Cut(string(diff.Diff(from.name, []byte(before), to.name, []byte(after))), "\n")
		}
		response.Differences = append(response.Differences, difference)
	}
	return response, nil
}

// A spelling has the text of each item of a version.
type spelling struct {
	name  string
	items map[string]string
}

func (r *Registry) spell(ctx context.Context, agent store.Agent, number int32) (spelling, error) {
	v, err := r.version(ctx, agent, number)
	if err != nil {
		return spelling{}, err
	}
	report := &gatev1.Report{}
	if proto.Unmarshal(v.Report, report) != nil || report.GetBundleDigest() == "" {
		return spelling{}, status.Errorf(codes.FailedPrecondition, "%s v%d has no bundle yet", v.Name, v.Number)
	}
	b, err := bundle.Load(ctx, r.Blobs, report.GetBundleDigest())
	if err != nil {
		return spelling{}, err
	}
	s := spelling{fmt.Sprint("v", v.Number), map[string]string{}}
	add := func(item string, value any) {
		var text strings.Builder
		encoder := json.NewEncoder(&text)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		err, s.items[item] = errors.Join(err, encoder.Encode(value)), strings.ReplaceAll(text.String(), `\n`, "\n")
	}
	for _, a := range b.Agents {
		s.items["prompt of "+a.Name], a.Prompt, a.Goal = a.Prompt+"\n", "", ""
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
			s.items["gate of "+lane.GetAgent()] = fmt.Sprintf(
				"min_pass_rate: %s\nruns_per_scenario: %d\n",
				lane.GetMinPassRate(),
				lane.GetRuns(),
			)
		}
	}
	for check, fingerprint := range report.GetRelease().GetChecks() {
		s.items[check] = fingerprint
	}
	return s, err
}
