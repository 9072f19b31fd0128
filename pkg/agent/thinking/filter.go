package thinking

import (
	"strings"
	"unicode"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

var (
	opening = lazy.Regexp(`(?i)^<think(?:ing)?>`)
	closing = lazy.Regexp(`(?i)</think(?:ing)?>`)
)

// OpenedByPrompt reports whether a text began inside a block, which only its closing tag shows.
func OpenedByPrompt(text string) bool {
	first := tag().FindStringSubmatch(text)
	return first != nil && first[1] == "/"
}

// A Filter is Strip for a text that comes in pieces.
type Filter struct {
	// Inside means that the text is within a block. Set it at the start if the prompt may have opened one.
	Inside bool

	// held may be the start of a tag.
	held     string
	replying bool
}

// Next returns the part of the reply that a piece adds, if any.
func (f *Filter) Next(piece string) string {
	if f.replying {
		return piece
	}
	for f.held += piece; ; f.Inside = true {
		if f.Inside {
			end := closing().FindStringIndex(f.held)
			if end == nil {
				f.held = f.held[max(0, len(f.held)-len("</thinking")):]
				return ""
			}
			f.held, f.Inside = f.held[end[1]:], false
		}
		f.held = strings.TrimLeftFunc(f.held, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
		if !opening().MatchString(f.held) {
			break
		}
	}
	if f.replying = !strings.HasPrefix("<thinking", strings.ToLower(f.held)); f.replying {
		return f.held
	}
	return ""
}
