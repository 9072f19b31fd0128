package gateworker

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

// readsClock finds the clock in SQL, in a script, or as the built-in tool. It searches lower-case JSON, and errs towards finding it.
var readsClock = lazy.Regexp(
	`(now|timeofday|(^|[^a-z]|\\[nt])age|(clock|statement|transaction)_timestamp)(\s|\\[nt])*\(|current_(date|time)|localtime|` +
		`['"](now|today|tomorrow|yesterday)|new date|date\(|date\.now|builtin\.time|"builtin":"time"`,
)

// ignoresStamps lets a gate keep a cached seed whose only times are those of defaults, such as created_at.
func (e *execution) ignoresStamps(ctx context.Context) bool {
	_, err := e.tables(ctx, e.loaded) // If the pool is away, the lease reports it.
	return err == nil && e.loaded.ignoresStamps
}

// cannotTellAgeOf reports whether nothing in the bundle or the suite reads the clock, or names one of the columns.
func (k *loadedBundle) cannotTellAgeOf(columns []string) bool {
	if len(columns) == 0 || slices.ContainsFunc(k.bundle.Agents, func(a bundle.Agent) bool { return a.External != nil }) {
		return false
	}
	encoded, err := json.Marshal(
		[]any{
			k.bundle.Agents,
			k.bundle.Tools,
			k.bundle.Policies,
			k.suite.GetScenarios(),
			k.suite.GetInvariants(),
			k.suite.GetOwners(),
			k.suite.GetExposure(),
		},
	)
	text := strings.ToLower(string(encoded))
	names := func(column string) bool { return strings.Contains(text, strings.ToLower(column)) }
	return err == nil && !slices.ContainsFunc(columns, names) && !readsClock().MatchString(text)
}
