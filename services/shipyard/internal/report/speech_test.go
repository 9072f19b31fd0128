package report

import (
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

func TestSpeechPrintsEachWordOnceAndAsText(t *testing.T) {
	for _, tc := range []struct{ tokens, whole, want string }{
		{"It |is\r|\nyours.|\n", "It is\r\nyours.\n", "It is\nyours.\n"},
		{"", " Hi. ", "Hi.\n"},
		{"It was|✗|It is", "It is yours.", "It was [withdrawn]\nIt is yours.\n"},
		{"It was", "It is.", "It was [withdrawn]\nIt is.\n"},
		{"a\x1b|[2J", "a\x1b[2J", plain("a\x1b[2J") + "\n"},
	} {
		var out strings.Builder
		speech := &Speech{To: NewPrinter(&out)}
		for token := range strings.SplitSeq(tc.tokens, "|") {
			speech.Token(&modelv1.Token{Text: strings.Trim(token, "✗"), Discard: token == "✗"})
		}
		if speech.End(tc.whole); out.String() != tc.want {
			t.Errorf("%q prints %q, want %q", tc.tokens, out.String(), tc.want)
		}
	}
}
