package gateworker

import (
	"context"
	"maps"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/twins"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/ownership"
)

// owners reads the seed's texts once for a gate. It is nil for a project with no ownership. It leases a twin
// of its own, so the caller must hold none.
func (e *execution) owners(ctx context.Context) (*ownership.Project, error) {
	k := e.loaded
	if len(k.suite.GetOwners()) == 0 {
		return nil, nil
	}
	tables, err := e.tables(ctx, k)
	if err != nil {
		return nil, err
	}
	k.ownersMu.Lock()
	defer k.ownersMu.Unlock()
	// A seed may be loaded anew between gates, with other random values.
	if project, ok := k.owners.Get(e.event.GetGateId()); ok {
		return project, nil
	}
	twin, err := e.Twins.Open(ctx, &twinv1.Open{
		Database: k.suite.GetDatabase(), Key: twins.CheckKey(), Twins: e.event.GetTwins(), IgnoresStamps: k.ignoresStamps,
	})
	if err != nil {
		return nil, err
	}
	defer twin.Release(ctx)
	texts := slices.Collect(maps.Values(k.suite.GetSchemaText()))
	for _, tool := range k.bundle.Tools {
		texts = append(texts, codeOf(k.bundle, tool)...)
	}
	project, err := ownership.NewProject(twin, ownership.NewRules(k.suite, tables), texts)
	if err == nil {
		k.owners.Add(e.event.GetGateId(), project)
	}
	return project, err
}

// codeOf has what decides a tool's calls on a twin: its body or stand-in, and its policies.
func codeOf(b *bundle.Bundle, tool bundle.Tool) []string {
	body := tool.Body
	if tool.Twin != nil {
		body = *tool.Twin
	}
	code := []string{body.Script, string(body.Result)}
	for _, step := range body.SQL {
		code = append(code, step.Source(), step.Error)
	}
	for _, policy := range b.Policies {
		if slices.Contains(policy.Tools, tool.Name) {
			code = append(code, policy.Deny, policy.RequireApproval)
			for _, name := range slices.Sorted(maps.Keys(policy.Facts)) {
				code = append(code, policy.Facts[name].Source())
			}
		}
	}
	return code
}
