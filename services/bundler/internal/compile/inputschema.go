package compile

import (
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

// JSON Schema ignores a keyword that it does not know, so a misspelt maximum would be no limit.
var (
	schemaKeywords = strings.Fields(
		"items additionalProperties not if then else contains propertyNames unevaluatedItems unevaluatedProperties contentSchema additionalItems anyOf allOf oneOf prefixItems",
	)
	schemaMapKeywords = strings.Fields("properties patternProperties dependentSchemas $defs definitions")
	textKeywords      = strings.Fields(
		"title description pattern format $comment $schema $id $ref $anchor contentEncoding contentMediaType",
	)
	valueKeywords  = strings.Fields("const default")
	valuesKeywords = strings.Fields("enum examples")
	plainKeywords  = strings.Fields(
		`type required minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems
		uniqueItems minContains maxContains minProperties maxProperties dependentRequired deprecated readOnly writeOnly example`,
	)
	allKeywords = slices.Concat(schemaKeywords, schemaMapKeywords, textKeywords, valueKeywords, valuesKeywords, plainKeywords)
)

func (c *compiler) inputSchema(n node) map[string]any {
	schema := map[string]any{}
	if n != nil && n.Kind == yamldoc.Map {
		schema = c.subschema(n).(map[string]any)
	}
	if kind, given := schema["type"]; given && kind != "object" ||
		n != nil && n.Kind != yamldoc.Map && n.Kind != yamldoc.Null {
		c.Add(n.Pos, "input must be a JSON Schema of type object")
	}
	schema["type"] = "object"
	if schema["properties"] == nil {
		schema["properties"] = map[string]any{}
	}
	return schema
}

func (c *compiler) subschema(n node) any {
	if n.Kind == yamldoc.List {
		list := []any{}
		for _, item := range n.Items {
			list = append(list, c.subschema(item))
		}
		return list
	}
	if n.Kind != yamldoc.Map {
		return n.JSON(nil)
	}
	schema := map[string]any{}
	if kind := n.Get("type"); kind != nil {
		schema["type"] = kind.JSON(nil)
		if kinds, ok := schema["type"].([]any); ok && slices.Contains(kinds, nil) {
			kinds[slices.Index(kinds, nil)] = "null"
		}
	}
	for i, key := range n.Keys {
		switch keyword, value := key.Value, n.Items[i]; {
		case keyword == "type":
		case slices.Contains(schemaKeywords, keyword):
			schema[keyword] = c.subschema(value)
		case slices.Contains(schemaMapKeywords, keyword) && value.Kind == yamldoc.Map:
			named := map[string]any{}
			for i, name := range value.Keys {
				named[name.Value] = c.subschema(value.Items[i])
			}
			schema[keyword] = named
		case slices.Contains(textKeywords, keyword):
			schema[keyword] = value.JSON(map[string]any{"type": "string"})
		case slices.Contains(valueKeywords, keyword):
			schema[keyword] = value.JSON(schema)
		case slices.Contains(valuesKeywords, keyword):
			schema[keyword] = value.JSON(map[string]any{"items": schema})
		case slices.Contains(allKeywords, keyword) || strings.HasPrefix(keyword, "x-"):
			schema[keyword] = value.JSON(nil)
		default:
			c.unknown("JSON Schema keyword", key, allKeywords)
		}
	}
	if properties, ok := schema["properties"].(map[string]any); ok && n.Get("required") != nil {
		for _, name := range n.Get("required").Items {
			lookup(c, "property", text{Pos: name.Pos, Value: name.Text}, properties)
		}
	}
	return schema
}
