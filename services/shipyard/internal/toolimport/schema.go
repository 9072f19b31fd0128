package toolimport

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/getkin/kin-openapi/openapi3"
)

// mostSchemas bounds one tool's input, since references that are written out can multiply.
const mostSchemas = 5000

// kept are the keywords that mean the same in a tool. A default is not among them: Shipyard would send
// it, and so overwrite a field that the caller had left alone.
var kept = []string{
	"type", "description", "format", "enum", "const", "pattern", "minimum", "maximum", "exclusiveMinimum",
	"exclusiveMaximum", "multipleOf", "minLength", "maxLength", "minItems", "maxItems", "uniqueItems",
	"minProperties", "maxProperties",
}

// A converter turns the schemas of one operation into JSON Schema, with references written out.
type converter struct {
	count int
	// open has the schemas that are being converted, and recursive those that were found inside themselves.
	open, recursive []*openapi3.Schema
	definitions     object
}

func (c *converter) convert(ref *openapi3.SchemaRef) object {
	if c.count++; ref == nil || ref.Value == nil || c.count > mostSchemas {
		return object{}
	}
	source := ref.Value
	if slices.Contains(c.open, source) && !slices.Contains(c.recursive, source) {
		c.recursive = append(c.recursive, source)
	}
	if !slices.Contains(c.recursive, source) {
		c.open = append(c.open, source)
		schema := keywordsOf(source)
		c.addParts(schema, source)
		if c.open = c.open[:len(c.open)-1]; !slices.Contains(c.recursive, source) {
			return schema
		}
		c.definitions[c.nameOf(source)] = schema
	}
	return object{"$ref": "#/$defs/" + c.nameOf(source)}
}

func (c *converter) nameOf(source *openapi3.Schema) string {
	return fmt.Sprint("schema", slices.Index(c.recursive, source)+1)
}

func keywordsOf(source *openapi3.Schema) object {
	schema := object{}
	if text, err := json.Marshal(source); err == nil {
		_ = json.Unmarshal(text, &schema) // A schema that is only true or false has no keywords.
	}
	maps.DeleteFunc(schema, func(keyword string, _ any) bool { return !slices.Contains(kept, keyword) })
	if _, err := regexp.Compile(source.Pattern); err != nil {
		delete(schema, "pattern") // The API still checks it.
	}
	// OpenAPI 3.0 spells exclusive bounds and null in its own way.
	for exclusive, bound := range map[string]string{"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"} {
		if set, isFlag := schema[exclusive].(bool); isFlag {
			if delete(schema, exclusive); set && schema[bound] != nil {
				schema[exclusive] = schema[bound]
				delete(schema, bound)
			}
		}
	}
	if kind, ok := schema["type"].(string); ok && source.Nullable && kind != "null" {
		schema["type"] = []any{kind, "null"}
	}
	return schema
}

func (c *converter) addParts(schema object, source *openapi3.Schema) {
	// What tells the choices of a oneOf apart is often a discriminator, which JSON Schema does not read.
	choices := source.AnyOf
	if len(choices) == 0 {
		choices = source.OneOf
	}
	c.addList(schema, "prefixItems", source.PrefixItems)
	c.addList(schema, "anyOf", choices)
	c.addList(schema, "allOf", source.AllOf)
	if source.Items != nil {
		schema["items"] = c.convert(source.Items)
	}
	if more := source.AdditionalProperties; more.Schema != nil {
		schema["additionalProperties"] = c.convert(more.Schema)
	} else if more.Has != nil {
		schema["additionalProperties"] = *more.Has
	}
	properties := object{}
	var required []string
	for _, name := range slices.Sorted(maps.Keys(source.Properties)) {
		if property := source.Properties[name]; isSent(property) {
			if properties[name] = c.convert(property); slices.Contains(source.Required, name) {
				required = append(required, name)
			}
		}
	}
	if len(properties) > 0 {
		schema["properties"] = properties
	}
	if len(required) > 0 {
		schema["required"] = required
	}
}

func (c *converter) addList(schema object, keyword string, refs openapi3.SchemaRefs) {
	var list []any
	for _, ref := range refs {
		list = append(list, c.convert(ref))
	}
	if len(list) > 0 {
		schema[keyword] = list
	}
}

// isSent reports whether a property belongs in a request, and not only in responses.
func isSent(property *openapi3.SchemaRef) bool {
	return property != nil && property.Value != nil && !property.Value.ReadOnly
}

// fieldsOf gathers the properties of an object, through allOf. It reports false if it has choices, or any other key.
func fieldsOf(ref *openapi3.SchemaRef, into *openapi3.Schema, depth int) bool {
	const mostDepth = 32
	if ref == nil || ref.Value == nil || depth > mostDepth {
		return false
	}
	source := ref.Value
	for name, property := range source.Properties {
		if earlier := into.Properties[name]; earlier != nil {
			property = (&openapi3.Schema{AllOf: openapi3.SchemaRefs{earlier, property}}).NewRef()
		}
		into.Properties[name] = property
	}
	into.Required = append(into.Required, source.Required...)
	return len(source.OneOf)+len(source.AnyOf) == 0 && source.AdditionalProperties.Schema == nil &&
		!slices.ContainsFunc(source.AllOf, func(part *openapi3.SchemaRef) bool { return !fieldsOf(part, into, depth+1) })
}

// mayBe reports whether a value may be of one of the types, by the schema or by one of its choices.
func mayBe(schema object, kinds ...string) bool {
	types, isList := schema["type"].([]any)
	if !isList {
		types = []any{schema["type"]}
	}
	found := slices.ContainsFunc(kinds, func(kind string) bool { return slices.Contains(types, any(kind)) })
	for _, keyword := range []string{"anyOf", "allOf"} {
		parts, _ := schema[keyword].([]any)
		found = found || slices.ContainsFunc(parts, func(part any) bool { return mayBe(part.(object), kinds...) })
	}
	return found
}

// isFlat reports whether a value can be spelt in a query or a form: a scalar, or a list of them.
func isFlat(schema object) bool {
	items, _ := schema["items"].(object)
	return schema["$ref"] == nil && schema["properties"] == nil && !mayBe(schema, "object") && (items == nil || isFlat(items))
}
