package yamlstream

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
)

// outline lists every value with its place, and then the place of an error.
func outline(text string) string {
	var out strings.Builder
	var add func(*yaml.Node)
	add = func(n *yaml.Node) {
		fmt.Fprintf(&out, "%d:%d %v %q\n", n.Line, n.Column, n.Kind, n.Value)
		for _, child := range n.Content {
			add(child)
		}
	}
	for document, err := range Documents([]byte(text)) {
		if syntax, ok := errors.AsType[*yaml.LoadError](err); ok {
			fmt.Fprintf(&out, "%d:%d %s", syntax.Mark.Line, syntax.Mark.Column, syntax.Message)
		} else if err != nil {
			out.WriteString(err.Error())
		} else {
			add(document)
		}
	}
	return out.String()
}

var headers = []string{"", "\n  ", "# [made]\r\n\r\n", "---\n", "# a\n--- \n # b\n ", "--- "}

func TestALargeFileInBracketsIsReadAsASmallOneIs(t *testing.T) {
	padding := "\n# " + strings.Repeat("x", maxHeld)
	for _, header := range headers {
		for _, body := range []string{
			`[{"a": [1, "\ud83d\ude00"]}, &b c, *b]`, "{\n\t\"a\": 1,\n\"b\": []\n}", "[a]\n---\n[b]", `[a, "b" c]`, "[a,\n @]", "a: [b]",
		} {
			if got, want := outline(header+body+padding), outline(header+body); got != want {
				t.Errorf("%q gave\n%s\nwant\n%s", header+body, got, want)
			}
		}
	}
}

func TestTheLimitOnBracketsSparesWhatIsReadItemByItem(t *testing.T) {
	const items = maxHeld / 6
	list := "[" + strings.Repeat(`{"a": [1]}, `, items) + "]"
	for _, header := range append([]string{"rows: "}, headers...) {
		read := 0
		for document, err := range Documents([]byte(header + list)) {
			if err != nil {
				t.Fatalf("after %q: %v", header, err)
			}
			read += countValues(document)
		}
		if read < 4*items {
			t.Errorf("after %q, read %d values", header, read)
		}
	}
}

func TestWhatWouldFillMemoryIsRefused(t *testing.T) {
	const brackets = "one pair of brackets is past the limit of 500000"
	for name, tc := range map[string]struct{ text, want string }{
		"an item":         {"- [" + strings.Repeat("a,", maxHeld) + "]", brackets},
		"a list's list":   {"[[" + strings.Repeat("a,", maxHeld) + "]]", brackets},
		"texts, no marks": {"- [" + strings.Repeat(`"" `, 2*maxHeld), brackets},
		"anchors":         {"[" + strings.Repeat("&a ", 2*maxHeld), brackets},
		"comments":        {strings.Repeat("- a #\n", maxHeld+1000), "past the limit of 500000 comments"},
		"empty keys":      {strings.Repeat("?\n", maxValues/2+1), "past the limit of 2500000 keys and values"},
	} {
		var last error
		for _, last = range Documents([]byte(tc.text)) {
		}
		if !errors.Is(last, ErrTooDense) || !strings.Contains(last.Error(), tc.want) {
			t.Errorf("%s: got %v, want %s", name, last, tc.want)
		}
	}
}
