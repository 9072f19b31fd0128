package yamldoc

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

func TestASurrogatePairIsAnEscapeOnlyInDoubleQuotes(t *testing.T) {
	const content = `- {"\uD83D\uDE00": "a\ud83d\ude00\\ud83d\\ude00"}
- '\ud83d\uDE00'
- \ud83d\ude00
- |-
  return "\ud83d\ude00"
`
	want := exact.String([]any{map[string]any{"😀": `a😀\ud83d\ude00`}, `\ud83d\uDE00`, `\ud83d\ude00`, `return "\ud83d\ude00"`})
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(content)
	for _, content := range []string{content, wide} {
		if got := read(t, content, ""); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAnyTextSurvivesJSONEscapes(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		text := strings.ReplaceAll(rapid.String().Draw(r, "text"), "\x00", "😀")
		escaped := ""
		for _, unit := range utf16.Encode([]rune(text)) {
			escaped += fmt.Sprintf(`\u%04x`, unit)
		}
		if got, want := read(t, "{\n\t\"a\": \""+escaped+"\"\n}", ""), exact.String(map[string]any{"a": text}); got != want {
			r.Fatalf("got %s, want %s", got, want)
		}
	})
}

func TestRefusalsNameTheirCause(t *testing.T) {
	const tooDeep = "nested deeper than the limit of 64 levels"
	for name, tc := range map[string]struct{ content, want string }{
		"no bytes":            {"", "0: this file is empty"},
		"blank lines":         {"\uFEFF\r\n \n", "0: this file is empty"},
		"a fence":             {"```yaml\nname: a\n```", "1: this is a Markdown fence"},
		"a tab":               {"items:\n\t- a", "2: this line is indented with a tab"},
		"a no-break space":    {"name:\u00a0a\nflag: true", "1: this line has a no-break space"},
		"half a pair":         {`name: "\ud83d"`, "invalid Unicode character escape"},
		"brackets":            {strings.Repeat("[", 100_000), "1: " + tooDeep},
		"blocks":              {strings.Repeat("- ", 100_000), "1: " + tooDeep},
		"blocks and brackets": {strings.Repeat("- ", 40) + strings.Repeat("[", 40) + strings.Repeat("]", 40), "1: " + tooDeep},
		"too many values":     {"[" + strings.Repeat("a,", 2_000_000) + "]", "0: this file has too many values: it is past the limit of 2000000"},
	} {
		var problems Problems
		_, whole := Parse("f.yaml", []byte(tc.content), &problems)
		got := ""
		for _, problem := range problems.List() {
			got += fmt.Sprintf("%d: %s\n", problem.GetLocation().GetLine(), problem.GetMessage())
		}
		if whole || !strings.Contains(got, tc.want) {
			t.Errorf("%s: whole is %v, with\n%swant %s", name, whole, got, tc.want)
		}
	}
}

func TestNestingAtTheLimitIsRead(t *testing.T) {
	want := strings.Repeat("[", maxDepth) + "1" + strings.Repeat("]", maxDepth)
	for _, content := range []string{want, strings.Repeat("- ", maxDepth) + "1"} {
		if got := read(t, content, ""); got != want {
			t.Errorf("got %s", got)
		}
	}
}

func TestAHugeWrongListIsNotReadToItsEnd(t *testing.T) {
	var problems Problems
	documents, _ := Parse("f.yaml", []byte(strings.Repeat("- {name: a, flag: b}\n", 2*mostCounted)), &problems)
	var items []*fuzzed
	Decode(documents[0], &items, &problems)
	list := problems.List()
	if last := list[len(list)-1].GetMessage(); len(items) != mostCounted || last != "and at least 9800 more" {
		t.Errorf("read %d items, and ended with %q", len(items), last)
	}
}
