package yamldoc

import (
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

// bare matches the scalars that need no quotes. Among them are all that would mean something else with quotes.
var bare = lazy.Regexp(`^[-+]?[\w.][\w.+-]*$`)

// YAML spells the node on one line that reads back as the same node. Flow is easier to read, and does not.
func (n *Node) YAML() string {
	parts := make([]string, len(n.Items))
	for i, item := range n.Items {
		parts[i] = item.YAML()
	}
	switch n.Kind {
	case Null:
		return "null"
	case List:
		return "[" + strings.Join(parts, ", ") + "]"
	case Map:
		for i, key := range n.Keys {
			parts[i] = strconv.Quote(key.Value) + ": " + parts[i]
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	if !n.Quoted && bare().MatchString(n.Text) {
		return n.Text
	}
	return strconv.Quote(n.Text)
}
