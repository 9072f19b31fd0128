package yamldoc

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

// jsonNumber leaves out 0123, which is an id more often than it is a number.
var jsonNumber = lazy.Regexp(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)

// Number reads a scalar that has to be a number.
func (n *Node) Number() (json.Number, bool) {
	d, ok := exact.Number(n.Text)
	if !ok || n.Kind != Scalar {
		return "", false
	}
	if jsonNumber().MatchString(n.Text) {
		return json.Number(n.Text), true
	}
	return json.Number(d.String()), true
}

// Bool reads a scalar that has to be true or false.
func (n *Node) Bool() (value, ok bool) {
	switch strings.ToLower(n.Text) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}

// JSON converts the node for package exact. A scalar takes the type that the JSON Schema gives it.
// Without one, only true, false and plain numbers are not strings.
func (n *Node) JSON(schema map[string]any) any {
	switch n.Kind {
	case Null:
		return nil
	case List:
		items, _ := schema["items"].(map[string]any)
		list := make([]any, len(n.Items))
		for i, item := range n.Items {
			list[i] = item.JSON(items)
		}
		return list
	case Map:
		properties, _ := schema["properties"].(map[string]any)
		object := make(map[string]any, len(n.Keys))
		for i, key := range n.Keys {
			property, ok := properties[key.Value].(map[string]any)
			if !ok {
				property, _ = schema["additionalProperties"].(map[string]any)
			}
			object[key.Value] = n.Items[i].JSON(property)
		}
		return object
	}
	kind := toolcall.TypeOf(schema)
	untyped := kind == "" && !n.Quoted
	if kind == "number" || kind == "integer" || untyped && jsonNumber().MatchString(n.Text) {
		if number, ok := n.Number(); ok {
			return number
		}
	}
	if kind == "boolean" || untyped && (strings.EqualFold(n.Text, "true") || strings.EqualFold(n.Text, "false")) {
		if value, ok := n.Bool(); ok {
			return value
		}
	}
	return n.Text
}

// Flow spells the node on one line, for a report. It leaves out a mapping's keys that are named.
func (n *Node) Flow(without ...string) string {
	var parts []string
	switch n.Kind {
	case Null:
		return "null"
	case Scalar:
		return strings.Join(strings.Fields(n.Text), " ")
	case List:
		for _, item := range n.Items {
			parts = append(parts, item.Flow())
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	for i, key := range n.Keys {
		if !slices.Contains(without, key.Value) {
			parts = append(parts, key.Value+": "+n.Items[i].Flow())
		}
	}
	return "{" + strings.Join(parts, ", ") + "}"
}
