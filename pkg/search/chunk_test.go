package search_test

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/shipyard-dev/shipyard/pkg/search"
)

func TestSplitLosesNothing(t *testing.T) {
	pieces := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{" ", "\n\n", "\r\n", ". ", strings.Repeat("long", 90)}))
	rapid.Check(t, func(t *rapid.T) {
		text, tokens := strings.Join(rapid.SliceOf(pieces).Draw(t, "text"), ""), rapid.IntRange(1, 60).Draw(t, "tokens")
		text = strings.ReplaceAll(text, "|", "/") // A table's header is repeated.
		var joined string
		for i, c := range search.Split("d", []search.Section{{Heading: "H", Page: 3, Text: text}}, tokens) {
			if c.Ordinal != i || c.Heading != "H" || c.Page != 3 || c.Text == "" || !utf8.ValidString(c.Text) ||
				utf8.RuneCountInString(strings.Join(strings.Fields(c.Text), "")) > 4*tokens {
				t.Fatalf("chunk %d is %+v", i, c)
			}
			joined += c.Text
		}
		if strings.Join(strings.Fields(joined), "") != strings.Join(strings.Fields(strings.ReplaceAll(text, "\x00", "")), "") {
			t.Fatalf("the chunks say %q", joined)
		}
	})
}

func TestMarkdownFollowsHeadings(t *testing.T) {
	text := "Intro\n\n# Fees\n## Late ##\n$25 <!-- hidden -->\n```\n# code\n```\n## None apply\n\nHours\n=====\nNine to five"
	want := []search.Section{
		{Text: "Intro"},
		{Heading: "Fees > Late", Text: "$25 <!-- hidden -->\n```\n# code\n```"},
		{Heading: "Fees > None apply", Text: "None apply"},
		{Heading: "Hours", Text: "Nine to five"},
	}
	for _, saved := range []string{text, "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n")} {
		if got := search.Markdown(saved); !slices.Equal(got, want) {
			t.Errorf("got %+v", got)
		}
	}
}

func TestALongHeadingLosesNoWords(t *testing.T) {
	chunks := search.Split("d", search.Markdown(strings.Repeat("word ", 100)+"last\n===\n## Late\n$25"), 0)
	if len(chunks) != 2 || !strings.HasSuffix(chunks[0].Text, "last") || !strings.HasSuffix(chunks[1].Heading, "Late") ||
		len(chunks[1].Heading) > 250 {
		t.Fatalf("got %+v", chunks)
	}
}
