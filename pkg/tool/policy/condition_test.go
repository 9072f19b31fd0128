package policy

import (
	"slices"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

func TestHolds(t *testing.T) {
	for name, tc := range map[string]struct {
		source, args string
		want         bool
		wantErr      string
	}{
		"a cent over the limit":          {"args.n > 25", `{"n": 25.01}`, true, ""},
		"the limit itself":               {"args.n > 25", `{"n": 25.00}`, false, ""},
		"an int against a double":        {"args.n > 24.5", `{"n": 25}`, true, ""},
		"more digits than a double has":  {"args.n > 25", `{"n": 25.000000000000000001}`, true, ""},
		"sums are exact":                 {"args.a + args.b == 0.3", `{"a": 0.1, "b": 0.2}`, true, ""},
		"ints and doubles mix":           {"2 * args.n - 1 == 4", `{"n": 2.5}`, true, ""},
		"division does not truncate":     {"args.n / 2 > 12", `{"n": 25}`, true, ""},
		"an id as text and as a number":  {"args.a != args.b", `{"a": "1001", "b": 1001}`, false, ""},
		"a padded id is another id":      {"args.a == args.b", `{"a": "01001", "b": 1001}`, false, ""},
		"membership by value":            {"args.n in [1, 2]", `{"n": "2"}`, true, ""},
		"null equals nothing else":       {"args.a != 'P-1'", `{"a": null}`, true, ""},
		"macros still work":              {"args.l.filter(x, x > 1).map(x, x * 2) == [4, 6]", `{"l": [1, 2, 3]}`, true, ""},
		"strings still join":             {"args.a.lowerAscii() + '!' == 'x!'", `{"a": "X"}`, true, ""},
		"a missing field is an error":    {"args.nope == 1", `{}`, false, "no such key"},
		"a missing caller is an error":   {"caller.id != 1", `{}`, false, "no such key"},
		"a value is not a truth":         {"args.n", `{"n": 1}`, false, "neither true nor false"},
		"null has no order":              {"args.n > 1", `{"n": null}`, false, "overload"},
		"dividing by zero is an error":   {"1 / args.n > 1", `{"n": 0}`, false, "division by zero"},
		"an unknown variable is refused": {"arg.n > 1", `{}`, false, "undeclared reference"},
	} {
		t.Run(name, func(t *testing.T) {
			var got bool
			condition, err := Compile(tc.source)
			if err == nil {
				got, err = condition.Holds(Input{Args: exact.Object(tc.args)})
			}
			if got != tc.want || (err == nil) != (tc.wantErr == "") || err != nil && !strings.Contains(err.Error(), tc.wantErr) {
				t.Errorf("%s = %v, %v; want %v, %q", tc.source, got, err, tc.want, tc.wantErr)
			}
		})
	}
}

func TestFieldsFindsEverySpelling(t *testing.T) {
	condition, err := Compile(`has(args.a) || args["b"] == 1 || "c" in args || args.?d.hasValue()`)
	if err != nil {
		t.Fatal(err)
	}
	if got := condition.Fields["args"]; !slices.Equal(got, []string{"a", "b", "c", "d"}) {
		t.Errorf("fields = %v", got)
	}
}
