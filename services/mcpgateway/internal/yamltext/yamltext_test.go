package yamltext

import (
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shipyard-dev/shipyard/pkg/project/yamlstream"
)

func TestNumbersKeepTheirDigitsAndKeysTheirOrder(t *testing.T) {
	var s Source
	const given = `[{"z": 12345678901234567.10, "a": ["0123", "no", null, true, 1e400]}, {"name": "Two\nlines\n"}]`
	if err := json.Unmarshal([]byte(given), &s); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"z: 12345678901234567.10\na:", `- "0123"`, `- "no"`, "- null", "- true", "- 1e400", "---\nname: |\n  Two\n"} {
		if !strings.Contains(s.Text, want) {
			t.Errorf("no %q in:\n%s", want, s.Text)
		}
	}
	if document, path := s.Find(4, 80); document != 0 || path != ".a[1]" {
		t.Errorf("line 4 is in document %d at %s", document, path)
	}
}

func TestAnyTextComesBackUnchanged(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.StringMatching(`[a-z]([a-z :#'"\n|>.-]|---){0,12}`))
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.MapOfN(text, text, 1, 4), 1, 3).Draw(t, "documents")
		data, _ := json.Marshal(want)
		var s Source
		if err := json.Unmarshal(data, &s); err != nil {
			t.Fatal(err)
		}
		var got []map[string]string
		for document, err := range yamlstream.Documents([]byte(s.Text)) {
			if err != nil {
				t.Fatalf("%v in:\n%s", err, s.Text)
			}
			fields := map[string]string{}
			for i := 0; i < len(document.Content); i += 2 {
				fields[document.Content[i].Value] = document.Content[i+1].Value
			}
			got = append(got, fields)
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("got %q from:\n%s", got, s.Text)
		}
	})
}

func TestDeepNestingIsRefused(t *testing.T) {
	deep := strings.Repeat("[", 5000) + strings.Repeat("]", 5000)
	if err := json.Unmarshal([]byte(deep), &Source{}); !errors.Is(err, yamlstream.ErrTooDeep) {
		t.Fatal(err)
	}
}
