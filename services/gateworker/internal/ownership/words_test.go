package ownership

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

func indexOf(values ...string) *Index {
	x := &Index{places: map[key]place{}}
	add := new(Rules).adder(x, Column{"people", "name"})
	for _, value := range values {
		add(value)
	}
	return x
}

func TestAValueIsFoundInAnyCaseAndAmongAnyWords(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := strings.Join(rapid.SliceOfN(rapid.StringMatching(`[a-zé]{2,8}`), 2, 20).Draw(t, "words"), " ")
		around := rapid.StringMatching(`([a-z0-9]{1,5}[ ,"\n])*`)
		spelling := rapid.SampledFrom([]string{value, strings.ToUpper(value), strings.ReplaceAll(value, " ", "-")}).
			Draw(t, "spelling")
		text := around.Draw(t, "before") + spelling + "." + around.Draw(t, "after")
		found := false
		for _, leaf := range textsIn(exact.String([]any{map[string]any{"body": exact.String([]any{text})}})) {
			for _, h := range indexOf(value).find(leaf) {
				found = found || strings.HasPrefix(folded(value), h.folded)
			}
		}
		if !found {
			t.Fatalf("%q was not found in %q", value, text)
		}
	})
}

func TestWhatCountsAsAValue(t *testing.T) {
	for _, c := range []struct {
		value, text string
		found       bool
	}{
		{"Marisol", "Held by Marisol.", true},
		{"Ann", "Joanna", false},
		{"pending", "It is pending now", false},
		{"pending", "pending", true},
		{"4821", "4821", true},
		{"2026", "2026-01-02", false},
		{"12.50", "12.50", false},
		{"2026-01-02", "2026-01-02", false},
		{"+1 555 010 9999", "Call +1 (555) 010-9999 today", true},
		{"山田太郎", "こちらは山田太郎さんです", true},
	} {
		if found := indexOf(c.value).find(c.text) != nil; found != c.found {
			t.Errorf("%q in %q: found is %t", c.value, c.text, found)
		}
	}
}
