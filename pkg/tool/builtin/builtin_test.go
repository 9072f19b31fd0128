package builtin

import (
	"fmt"
	"testing"
)

func TestCalculate(t *testing.T) {
	for expression, want := range map[string]string{
		"0.1 + 0.2": "0.3", "1/3": "0.33333333333333333333", "7 / 2": "3.5", "010 + 1.05": "11.05", "-(2--3)*.5": "-2.5",
		"1 +\n2": "3", "100*0": "0",
		"99999999999999999999.99 + 0.01": "100000000000000000000",
		"1/(2-2)":                        "error", "2**3": "error", "7//2": "error", "1/*2*/": "error",
		"1e999999999": "error", "1(2)": "error", "": "error", "1,000": "error",
	} {
		result, err := calculate(map[string]any{"expression": expression})
		if got := fmt.Sprint(result["result"]); (err != nil) != (want == "error") || err == nil && got != want {
			t.Errorf("%q = %s, %v; want %s", expression, got, err, want)
		}
	}
}

func FuzzCalculate(f *testing.F) {
	f.Add("(1.5+2)*-3/4")
	f.Fuzz(func(t *testing.T, expression string) {
		if result, err := calculate(map[string]any{"expression": expression}); err == nil && result["result"] == "" {
			t.Fatal("no result and no error")
		}
	})
}
