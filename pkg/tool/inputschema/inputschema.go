// Package inputschema puts a tool's JSON Schema in a form that every client and model provider takes.
package inputschema

import (
	"maps"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

// Providers refuse a whole request if a tool's input has one of these at its top.
var refused = []string{"allOf", "anyOf", "oneOf", "not", "enum"}

type object = map[string]any

// Portable moves those keywords from the schema to the tool's description, and declares the arguments that
// only their branches had. The schema then allows more, so calls must be checked against the original.
func Portable(schema, description string) (portable, described string) {
	if !slices.ContainsFunc(refused, func(keyword string) bool { return strings.Contains(schema, `"`+keyword+`"`) }) {
		return schema, description
	}
	top, rules := exact.Object(schema), object{}
	for _, keyword := range refused {
		if rule, ok := top[keyword]; ok {
			rules[keyword] = rule
		}
	}
	if len(rules) == 0 {
		return schema, description
	}
	found := branches{top: top, choices: map[string][]any{}, followed: map[string]bool{}}
	found.collect(rules)
	properties := object{}
	for name, choices := range found.choices {
		if properties[name] = choices[0]; len(choices) > 1 {
			properties[name] = object{"anyOf": choices}
		}
	}
	own, _ := top["properties"].(object)
	maps.Copy(properties, own)
	maps.DeleteFunc(top, func(keyword string, _ any) bool { return slices.Contains(refused, keyword) })
	top["type"], top["properties"] = "object", properties
	return exact.String(top), strings.TrimSpace(description + " The arguments must also match " + exact.String(rules) + ".")
}

// branches gathers the schemas that each argument has in them.
type branches struct {
	top      object
	choices  map[string][]any
	followed map[string]bool
}

func (b branches) collect(value any) {
	schema, _ := value.(object)
	properties, _ := schema["properties"].(object)
	for name, property := range properties {
		if !slices.ContainsFunc(b.choices[name], func(other any) bool { return exact.Equal(other, property) }) {
			b.choices[name] = append(b.choices[name], property)
		}
	}
	if ref, _ := schema["$ref"].(string); strings.HasPrefix(ref, "#/") && !b.followed[ref] {
		b.followed[ref] = true
		var target any = b.top
		for key := range strings.SplitSeq(ref[2:], "/") {
			parent, _ := target.(object)
			target = parent[key]
		}
		b.collect(target)
	}
	for _, keyword := range []string{"allOf", "anyOf", "oneOf"} {
		list, _ := schema[keyword].([]any)
		for _, branch := range list {
			b.collect(branch)
		}
	}
}
