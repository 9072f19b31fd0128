package compile

import (
	"regexp"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

// argumentValue refuses a value that no valid call could have, because not_called would always hold.
func (c *compiler) argumentValue(test comparison, schema map[string]any) any {
	value, kind := test.value, toolcall.TypeOf(schema)
	items, _ := schema["items"].(map[string]any)
	switch test.operator {
	case "eq", "ne":
	case "in":
		schema = map[string]any{"items": schema}
	case "matches":
		if _, err := regexp.Compile(value.Text); err != nil {
			c.Add(value.Pos, "%v", err)
		}
		return value.Text
	case "contains":
		if kind == "array" && value.Kind != yamldoc.List {
			schema = items
		} else if value.Kind == yamldoc.Scalar {
			schema = map[string]any{"type": "string"}
		}
	default:
		if value.Kind != yamldoc.Scalar || kind == "array" || kind == "object" {
			c.Add(value.Pos, "%s compares one number or piece of text with another", test.operator)
			return nil
		}
		schema = map[string]any{"type": kind}
	}
	c.checkShape(value, schema)
	return value.JSON(schema)
}

var shapes = map[string]yamldoc.Kind{
	"array": yamldoc.List, "object": yamldoc.Map,
	"string": yamldoc.Scalar, "number": yamldoc.Scalar, "integer": yamldoc.Scalar, "boolean": yamldoc.Scalar,
}

// checkShape holds a value to its schema's types, names and choices. A bound may be passed: a model can try.
func (c *compiler) checkShape(n node, schema map[string]any) {
	kind := toolcall.TypeOf(schema)
	shape, typed := shapes[kind]
	_, isNumber := n.Number()
	_, isBool := n.Bool()
	choices, _ := schema["enum"].([]any)
	switch {
	case n.Kind == yamldoc.Null:
	case kind == "array" && n.Kind != yamldoc.List:
		c.Add(n.Pos, "this argument is a list, and %s is not; to look for an item, use contains", n.Flow())
	case typed && n.Kind != shape, (kind == "number" || kind == "integer") && !isNumber, kind == "boolean" && !isBool:
		c.Add(n.Pos, "this argument is of type %s, and %s is not", kind, n.Flow())
	case n.Kind == yamldoc.List:
		items, _ := schema["items"].(map[string]any)
		for _, item := range n.Items {
			c.checkShape(item, items)
		}
	case n.Kind == yamldoc.Map:
		properties, _ := schema["properties"].(map[string]any)
		open, stated := schema["additionalProperties"]
		for i, key := range n.Keys {
			if len(properties) > 0 && (!stated || open == false) {
				lookup(c, "property", key, properties)
			}
			property, _ := properties[key.Value].(map[string]any)
			c.checkShape(n.Items[i], property)
		}
	case choices != nil && !slices.ContainsFunc(choices, func(choice any) bool { return exact.Text(choice) == n.Text || exact.Equal(choice, n.JSON(schema)) }):
		var names []string
		for _, choice := range choices {
			names = append(names, exact.Text(choice))
		}
		c.unknown("value of this argument", text{Pos: n.Pos, Value: n.Text}, names)
	}
}
