package exact_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		``: "EOF", `{"a":`: "EOF", `1 2`: "more text", `{}]`: "more text", `NaN`: "invalid",
		`[1e401]`: "out of range", `{"a":1e-999999999}`: "out of range", strings.Repeat("9", 401): "out of range",
	} {
		if _, err := exact.Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.20s gives %v, want %q", text, err, want)
		}
		if exact.Object(text) != nil {
			t.Errorf("%.20s is taken for an object", text)
		}
	}
}

func TestEqual(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{`1.10`, `1.1`}: true, {`1e2`, `100`}: true, {`-0.0`, `0`}: true, {`{"a":1,"b":[2.0]}`, `{"b":[2],"a":1}`}: true,
		{`9007199254740993`, `9007199254740992`}: false, {`1e-400`, `0`}: false, {`"1"`, `1`}: false,
		{`[1,2]`, `[2,1]`}: false, {`{"a":null}`, `{}`}: false,
	} {
		a, errA := exact.Parse(pair[0])
		b, errB := exact.Parse(pair[1])
		if got := exact.Equal(a, b); got != want || errA != nil || errB != nil {
			t.Errorf("Equal%v is %v (%v, %v)", pair, got, errA, errB)
		}
	}
}

func draw(t *rapid.T, depth int) any {
	switch rapid.IntRange(0, 3+2*min(depth, 1)).Draw(t, "kind") {
	case 0:
		return nil
	case 1:
		return rapid.Bool().Draw(t, "bool")
	case 2:
		return rapid.String().Draw(t, "text")
	case 3:
		return json.Number(rapid.StringMatching(`-?(0|[1-9]\d{0,30})(\.\d{1,30})?(e-?\d{1,2})?`).Draw(t, "number"))
	case 4:
		return []any{draw(t, depth-1), draw(t, depth-1)}
	}
	return map[string]any{rapid.String().Draw(t, "key"): draw(t, depth-1)}
}

func TestAValueSurvivesItsText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := draw(t, 3)
		if back, err := exact.Parse(exact.String(value)); err != nil || !reflect.DeepEqual(back, value) {
			t.Fatalf("%#v came back as %#v, %v", value, back, err)
		}
	})
}

func TestNumbersAreEqualByValueAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		digits, zeros := rapid.StringMatching(`[1-9]\d{0,40}`).Draw(t, "digits"), rapid.IntRange(1, 40).Draw(t, "zeros")
		padding, number := strings.Repeat("0", zeros), json.Number(digits)
		if !exact.Equal(number, json.Number(fmt.Sprintf("%s%se-%d", digits, padding, zeros))) ||
			exact.Equal(number, json.Number(digits+"."+padding+"1")) {
			t.Fatal("its spelling counts, or its last digit does not")
		}
	})
}
