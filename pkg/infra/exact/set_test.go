package exact

import "testing"

func TestSetLeavesEveryOtherByte(t *testing.T) {
	for _, c := range [][3]string{
		{` {"b": 1.10, "a": [0, {"c": "x"}]}`, "a.1.c", ` {"b": 1.10, "a": [0, {"c": 7}]}`},
		{`{"b": 1.10}`, "a", `{"a":7,"b": 1.10}`},
		{`{ }`, "a.b", `{"a":{"b":7}}`},
		{`{"a": null}`, "a.b", `{"a": {"b":7}}`},
		{`{"a": {"z": 1}}`, "a.b", `{"a": {"b":7,"z": 1}}`},
	} {
		if got := Set(c[0], c[1], "7"); got != c[2] {
			t.Errorf("Set(%s, %s) = %s, want %s", c[0], c[1], got, c[2])
		}
	}
}
