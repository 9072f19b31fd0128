package yamldoc

import "reflect"

type object = map[string]any

var scalarTypes = []string{"string", "number", "boolean"}

// Schema describes, in JSON Schema, the documents that Decode can fill a type from. An empty one is allowed.
func Schema(t reflect.Type) map[string]any {
	definitions := object{}
	return object{
		"$schema":     "http://json-schema.org/draft-07/schema#",
		"anyOf":       []any{schemaOf(t, definitions), object{"type": "null"}},
		"definitions": definitions,
	}
}

// schemaOf follows decode case by case. A scalar may be quoted whatever its type.
func schemaOf(t reflect.Type, definitions object) object {
	switch {
	case t == nodeType:
		return object{}
	case t == textType:
		return object{"type": scalarTypes}
	case t.Kind() == reflect.Pointer:
		return schemaOf(t.Elem(), definitions)
	case t.Kind() == reflect.Slice && t.Elem().Implements(entryType):
		return object{"type": []string{"object", "null"}, "additionalProperties": schemaOf(t.Elem().Field(1).Type, definitions)}
	case t.Kind() == reflect.Slice:
		item := schemaOf(t.Elem(), definitions)
		return object{"anyOf": []any{item, object{"type": []string{"array", "null"}, "items": item}}}
	case t.Kind() == reflect.Struct:
		if definitions[t.Name()] == nil {
			definitions[t.Name()] = shapeOf(t).schema(t, definitions)
		}
		return object{"$ref": "#/definitions/" + t.Name()}
	case t.Kind() == reflect.Bool:
		return object{
			"type":    []string{"boolean", "string"},
			"pattern": "^([Tt]rue|TRUE|false|False|FALSE|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF)$",
		}
	case t.Kind() == reflect.Int64:
		return object{"type": []string{"integer", "string"}, "minimum": 0, "pattern": `^\+?[0-9]+$`}
	}
	return object{"type": []string{"number", "string"}, "pattern": `^[-+.0-9eE]+$`}
}

func (s *shape) schema(t reflect.Type, definitions object) object {
	properties := object{}
	for key, index := range s.fields {
		properties[key] = schemaOf(t.FieldByIndex(index).Type, definitions)
	}
	schema := object{"type": "object", "properties": properties, "additionalProperties": false}
	if s.short != nil {
		schema["type"] = append([]string{"object"}, scalarTypes...)
	}
	if s.required != nil {
		schema["required"] = s.required
	}
	return schema
}
