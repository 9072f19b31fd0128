package suggest

import "testing"

func TestHint(t *testing.T) {
	for name, tc := range map[string]struct {
		typed string
		valid []string
		want  string
	}{
		"a slip of one letter":   {"asserts", []string{"name", "assert"}, `; did you mean "assert"?`},
		"letter case":            {"CRM.NOTES", []string{"crm.Notes"}, `; did you mean "crm.Notes"?`},
		"a missing schema":       {"notes", []string{"customers.notes", "votes_cast"}, `; did you mean "customers.notes"?`},
		"nothing near lists all": {"zebra", []string{"fast", "careful"}, "; the choices are careful, fast"},
		"nothing valid":          {"zebra", nil, ""},
	} {
		t.Run(name, func(t *testing.T) {
			if got := Hint(tc.typed, tc.valid); got != tc.want {
				t.Errorf("Hint(%q) = %q, want %q", tc.typed, got, tc.want)
			}
		})
	}
}
