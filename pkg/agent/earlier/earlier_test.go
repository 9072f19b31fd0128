package earlier

import "testing"

func TestFill(t *testing.T) {
	resultOf := func(call int) string { return map[int]string{1: `[{"id":12345678901234567890.10}]`}[call] }
	for arguments, want := range map[string]string{
		`{"a": [{"$call": 1, "path": "0.id"}]}`: `{"a":[12345678901234567890.10]}`,
		`{"a": {"$call": 2, "path": "0.id"}}`:   `{"a":null}`,
		`{"a": 1.10}`:                           `{"a": 1.10}`,
		`"$call" is no JSON`:                    `"$call" is no JSON`,
	} {
		if got := Fill(arguments, resultOf); got != want {
			t.Errorf("%s gives %s, want %s", arguments, got, want)
		}
	}
}
