package lineage

import (
	"regexp"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

// shortestWord keeps a part with no digit, such as "Ann", from being taken for a secret wherever it stands.
const shortestWord = 4

var (
	punctuation = lazy.Regexp(`[,(){}\[\]"|;:=\t\n]|%[sIL]`)
	// identifying matches a number however it is grouped, or a word that has a digit or an @.
	identifying = []*regexp.Regexp{regexp.MustCompile(`\d[\d -]*\d`), regexp.MustCompile(`[\w.+-]*[\d@][\w.+@-]*\w`)}
)

// Values gives each sensitive text of one JSON value in a result. It reports whether that
// is the value as a whole, and not only some of its keys.
func (s *Statement) Values(taint Taint, value any, see func(string)) (whole bool) {
	switch value := value.(type) {
	case nil, bool:
		return taint.Whole
	case []any:
		for _, item := range value {
			whole = s.Values(taint, item, see) || whole
		}
		return whole || taint.Whole
	case map[string]any:
		for key, field := range value {
			inner := taint
			inner.Whole = taint.Whole || slices.Contains(taint.Keys, key)
			if taint.Whole && taint.Mixed {
				Identifiers(key, see)
			}
			if inner.Whole || hasKeys(field) {
				s.Values(inner, field, see)
			}
		}
		return taint.Whole
	}
	// A row that is not JSON has lost its keys.
	text := exact.Text(value)
	if see(text); taint.Mixed || !taint.Whole {
		s.parts(text, see)
	}
	return true
}

func hasKeys(value any) bool {
	list, _ := value.([]any)
	_, isObject := value.(map[string]any)
	return isObject || slices.ContainsFunc(list, hasKeys)
}

// parts takes a value apart where SQL may have joined it, since a model may quote only the sensitive part.
func (s *Statement) parts(text string, see func(string)) {
	Identifiers(text, see)
	for _, literal := range s.Literals {
		for _, glue := range punctuation().Split(literal, -1) {
			if glue != "" {
				text = strings.ReplaceAll(text, glue, "|")
			}
		}
	}
	for _, part := range punctuation().Split(text, -1) {
		if part = strings.TrimSpace(part); len(part) >= shortestWord {
			see(part)
		}
	}
}

// Identifiers gives the parts of a text that look like a number, an id or an address.
func Identifiers(text string, see func(string)) {
	for _, pattern := range identifying {
		for _, part := range pattern.FindAllString(text, -1) {
			see(part)
		}
	}
}
