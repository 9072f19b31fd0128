package grade

import (
	"slices"
	"testing"
)

func TestOnlyAnEqualityThatMustHoldIsFollowed(t *testing.T) {
	for filter, want := range map[string][]equality{
		"((c.v > 0) AND (c.id = w.id) AND (c.v < 9))":                                    {{"id", "w", "id"}},
		"((c.v = 0) OR ((c.v > 0) AND (c.id = w.id) AND (c.v < 9)))":                     nil,
		"CASE WHEN ((c.v > 0) AND (c.id = w.id) AND (c.v < 9)) THEN false ELSE true END": nil,
	} {
		if got := equalitiesOf(planNode{Alias: "c", Filter: filter}); !slices.Equal(got, want) {
			t.Errorf("%s gives %v", filter, got)
		}
	}
}
