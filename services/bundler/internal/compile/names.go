package compile

import (
	"maps"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

// lookup finds a name, or reports it with the nearest that exists.
func lookup[T any](c *compiler, kind string, name text, items map[string]T) (T, bool) {
	item, ok := items[name.Value]
	if !ok && name.Given() && !c.project.Incomplete {
		c.unknown(kind, name, slices.Collect(maps.Keys(items)))
	}
	return item, ok
}

func (c *compiler) unknown(kind string, name text, valid []string) {
	c.Add(name.Pos, "unknown %s %q%s", kind, name.Value, suggest.Hint(name.Value, valid))
}

// unique reports a name that is repeated, and returns false for it.
func (c *compiler) unique(kind string, name text, seen map[string]yamldoc.Pos) bool {
	first, repeated := seen[name.Value]
	if repeated {
		c.Add(name.Pos, "repeated %s %q; it is first at %v", kind, name.Value, first)
	} else if name.Given() {
		seen[name.Value] = name.Pos
	}
	return !repeated && name.Given()
}

func (c *compiler) checkName(kind string, name text) {
	if name.Given() && !bundle.IsName(name.Value) {
		c.Add(name.Pos, "the name of %s has %s, unlike %q", kind, bundle.NameRule, name.Value)
	}
}
