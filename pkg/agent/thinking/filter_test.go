package thinking

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAFilterGivesWhatStripDoesHoweverTheTextIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		block := rapid.SampledFrom([]string{"<think>secret</think>", "\n<THINKING>a < secret</thinking> ", " "})
		text := rapid.SampledFrom([]string{"", "secret</think>"}).Draw(t, "start") +
			strings.Join(rapid.SliceOfN(block, 0, 3).Draw(t, "blocks"), "") +
			rapid.SampledFrom([]string{"It is yours.", "<b>Hi</b>", "<thin ice", "<think>secret", ""}).Draw(t, "end")
		filter, shown := Filter{Inside: OpenedByPrompt(text)}, ""
		for rest := text; rest != ""; {
			n := rapid.IntRange(1, min(len(rest), 12)).Draw(t, "length")
			shown, rest = shown+filter.Next(rest[:n]), rest[n:]
		}
		if want := strings.TrimSpace(Strip(text)); shown != want {
			t.Fatalf("%q gives %q, want %q", text, shown, want)
		}
	})
}
