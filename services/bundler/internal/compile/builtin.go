package compile

import (
	"maps"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/tool/builtin"
)

const builtinPrefix = "builtin."

// addBuiltins lets any project name them. Fetch needs a tool of the project's own, to list its hosts.
func (c *compiler) addBuiltins() {
	c.builtins = map[string]*tool{}
	for _, source := range c.project.Builtins() {
		t := &tool{Tool: source, schema: c.inputSchema(source.Input)}
		if c.builtins[source.Builtin.Value] = t; source.Builtin.Value != builtin.Fetch {
			c.tools[source.Name.Value] = t
		}
	}
}

// inheritFromBuiltin gives a project's own tool the input that the built-in one needs.
func (c *compiler) inheritFromBuiltin(t *tool) {
	if strings.HasPrefix(t.Name.Value, builtinPrefix) {
		c.Add(t.Name.Pos, "names that start with %s are kept for the built-in tools", builtinPrefix)
	}
	if !t.Builtin.Given() {
		return
	}
	original := c.builtins[t.Builtin.Value]
	switch {
	case original == nil:
		c.unknown("built-in tool", t.Builtin, slices.Collect(maps.Keys(c.builtins)))
		return
	case t.Input != nil:
		c.Add(t.Input.Pos, "a built-in tool has its own input")
	case (t.Builtin.Value == builtin.Fetch) != (len(t.AllowHosts) > 0):
		c.Add(t.Builtin.Pos, "fetch needs allow_hosts, and the other built-in tools take none")
	}
	t.schema, t.ReadOnly = original.schema, true
}
