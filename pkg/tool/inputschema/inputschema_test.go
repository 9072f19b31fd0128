package inputschema_test

import (
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/tool/inputschema"
)

func TestPortable(t *testing.T) {
	for name, tc := range map[string]struct{ schema, want, rules string }{
		"a choice below the top stays": {schema: `{"type": "object", "properties": {"a": {"anyOf": [{}]}}}`},
		"one of two arguments": {
			`{"properties":{"a":{"maximum":1.10},"b":{}},"anyOf":[{"required":["a"]},{"required":["b"]}]}`,
			`{"properties":{"a":{"maximum":1.10},"b":{}},"type":"object"}`,
			`{"anyOf":[{"required":["a"]},{"required":["b"]}]}`,
		},
		"arguments that only branches have": {
			`{"oneOf":[{"properties":{"by":{"const":1}}},{"properties":{"by":{"const":2},"id":{}}}]}`,
			`{"properties":{"by":{"anyOf":[{"const":1},{"const":2}]},"id":{}},"type":"object"}`,
			`{"oneOf":[{"properties":{"by":{"const":1}}},{"properties":{"by":{"const":2},"id":{}}}]}`,
		},
		"a branch that refers to itself": {
			`{"$defs":{"a":{"allOf":[{"$ref":"#/$defs/a"}],"properties":{"id":{}}}},"allOf":[{"$ref":"#/$defs/a"}]}`,
			`{"$defs":{"a":{"allOf":[{"$ref":"#/$defs/a"}],"properties":{"id":{}}}},"properties":{"id":{}},"type":"object"}`,
			`{"allOf":[{"$ref":"#/$defs/a"}]}`,
		},
	} {
		want, described := tc.schema, "Finds."
		if tc.rules != "" {
			want, described = tc.want, "Finds. The arguments must also match "+tc.rules+"."
		}
		if schema, description := inputschema.Portable(tc.schema, "Finds."); schema != want || description != described {
			t.Errorf("%s: got %s, %q", name, schema, description)
		}
	}
}
