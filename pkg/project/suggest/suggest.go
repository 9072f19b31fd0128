// Package suggest finds the valid name that a misspelt one was probably meant to be.
package suggest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	longestCompared = 200
	mostListed      = 8
)

// Hint returns the end of an error message: the nearest valid name if one is close, else all of
// them if they are few, else nothing.
func Hint(name string, valid []string) string {
	if len(valid) == 0 || len(name) > longestCompared {
		return ""
	}
	valid = slices.Compact(slices.Sorted(slices.Values(valid)))
	lower := strings.ToLower(name)
	nearest, least := "", max(2, len(name)/3)+1
	for _, candidate := range valid {
		other := strings.ToLower(candidate)
		distance := levenshtein.ComputeDistance(lower, other)
		if strings.HasSuffix(other, "."+lower) || strings.HasSuffix(lower, "."+other) {
			distance = 1
		}
		if distance < least {
			nearest, least = candidate, distance
		}
	}
	switch {
	case nearest != "":
		return fmt.Sprintf("; did you mean %q?", nearest)
	case len(valid) <= mostListed:
		return "; the choices are " + strings.Join(valid, ", ")
	}
	return ""
}
