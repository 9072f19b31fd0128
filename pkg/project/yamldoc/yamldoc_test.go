package yamldoc

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

func read(t *testing.T, content string, schema string) string {
	t.Helper()
	var problems Problems
	documents, whole := Parse("f.yaml", []byte(content), &problems)
	if len(problems.List()) > 0 || !whole || len(documents) != 1 {
		t.Fatalf("%d documents, problems %v", len(documents), problems.List())
	}
	return exact.String(documents[0].JSON(exact.Object(schema)))
}

func TestValuesStayAsTyped(t *testing.T) {
	const content = "[0123, no, 1.10, 1e3, 0x1F, 2026-01-02, 12:30, TRUE, ~, 'null', '5', 12345678901234567890.01]"
	if got, want := read(t, content, ""),
		`["0123","no",1.10,1e3,"0x1F","2026-01-02","12:30",true,null,"null","5",12345678901234567890.01]`; got != want {
		t.Errorf("untyped: %s, want %s", got, want)
	}
	if got, want := read(t, "[0123, no, 1.10, true]", `{"items": {"type": "string"}}`),
		`["0123","no","1.10","true"]`; got != want {
		t.Errorf("as text: %s, want %s", got, want)
	}
	if got, want := read(t, "[0123, '1.10', .5]", `{"items": {"type": "number"}}`), `[123,1.10,0.5]`; got != want {
		t.Errorf("as numbers: %s, want %s", got, want)
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "base: &b {x: 1, y: é}\nitem:\n  <<: *b\n  x: 2\ntext: |\n  one\n  two\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, content := range map[string]string{
		"clean": clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "BOM": "\uFEFF" + clean, "UTF-16": utf16,
		"markers": "---\n# note\n---\n" + clean + "---\n",
	} {
		if got, want := read(t, content, ""),
			`{"base":{"x":1,"y":"é"},"item":{"x":2,"y":"é"},"text":"one\ntwo\n"}`; got != want {
			t.Errorf("%s: %s, want %s", name, got, want)
		}
	}
}

type fuzzed struct {
	Self  *Node           `yaml:",self"`
	Name  Text            `yaml:"name,required,short"`
	Flag  *bool           `yaml:"flag"`
	Count int64           `yaml:"count"`
	Rate  float64         `yaml:"rate"`
	Items []fuzzed        `yaml:"items"`
	Named []Entry[fuzzed] `yaml:"named"`
	Any   *Node           `yaml:"any"`
}

// Whatever the bytes, a file is either read whole or has a problem.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{"name: a\nitems: [b, {name: c, flag: yes}]\n", "a: &a [*a]", "? [a]\n: b", "<<: [1]", "any: !x y\n---\nrate: 1e999", `["\ud83d\ude00", \ud83d\ude00]`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		var problems Problems
		documents, whole := Parse("f.yaml", content, &problems)
		if !whole && len(problems.List()) == 0 {
			t.Fatal("part of the file was dropped in silence")
		}
		for _, document := range documents {
			Decode(document, new(fuzzed), &problems)
			if _, err := exact.Parse(exact.String(document.JSON(nil))); err != nil {
				t.Fatalf("%s gives bad JSON: %v", document.Flow(), err)
			}
		}
	})
}
