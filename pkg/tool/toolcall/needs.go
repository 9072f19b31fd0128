package toolcall

import (
	"maps"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/tool/policy"
)

// Needs are what a tool's calls depend on, by its body or its policies.
type Needs struct {
	Database, Caller bool
	// Count means that the run's count of calls is limited, and History that a condition reads run.
	Count, History bool
}

var (
	callerInScript   = lazy.Regexp(`\bcaller\b`)
	callerInTemplate = lazy.Regexp(`\{\{\s*caller\.`)
)

// Needs works them out for one of the box's tools.
func (b *Toolbox) Needs(name string) Needs {
	t := b.tools[name]
	n := Needs{
		Database: t.UsesDatabase(),
		Caller:   len(t.Bind) > 0 || callerInScript().MatchString(t.Script) || callerInTemplate().MatchString(exact.String(t.HTTP)),
	}
	ofCaller := func(name string) bool { return strings.HasPrefix(name, CallerPrefix) }
	reads := func(query bundle.Query) {
		n.Database = true
		n.Caller = n.Caller || slices.ContainsFunc(query.Params, func(p bundle.Param) bool { return ofCaller(p.Name) })
	}
	for _, step := range t.SQL {
		reads(step.Query)
	}
	for _, r := range t.policies {
		n.Count = n.Count || r.MaxCallsPerRun != nil
		for _, fact := range r.Facts {
			reads(fact)
		}
		for _, condition := range []*policy.Condition{r.deny, r.requireApproval} {
			if condition != nil {
				_, caller := condition.Fields["caller"]
				_, run := condition.Fields["run"]
				n.Caller, n.History = n.Caller || caller, n.History || run
			}
		}
	}
	n.Caller = n.Caller || n.Database && slices.ContainsFunc(slices.Collect(maps.Values(b.database.Settings)), ofCaller)
	return n
}
