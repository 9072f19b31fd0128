package outbound

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestASecretIsFoundHoweverItsStringIsEscaped(t *testing.T) {
	escapes := map[rune][]string{
		'"':      {`\"`},
		'\\':     {`\\`},
		'/':      {"/", `\/`},
		'\n':     {`\n`},
		'\t':     {`\t`},
		'k':      {"k"},
		'é':      {"é"},
		'\u2028': {"\u2028"},
	}
	rapid.Check(t, func(t *rapid.T) {
		secret := "s" + rapid.StringOfN(rapid.RuneFrom([]rune("\"\\/\n\tké\u2028")), 3, 6, -1).Draw(t, "secret") + "t"
		mayUseNumbers := rapid.Bool().Draw(t, "numbers")
		var document strings.Builder
		for _, r := range secret {
			choices := escapes[r]
			if choices == nil {
				choices = []string{string(r)}
			}
			if mayUseNumbers {
				choices = append([]string{fmt.Sprintf(`\u%04x`, r)}, choices...)
			}
			document.WriteString(rapid.SampledFrom(choices).Draw(t, "escape"))
		}
		var got string
		masked := Secrets{"KEY": secret}.MaskJSON(`"<` + document.String() + `>"`)
		if err := json.Unmarshal([]byte(masked), &got); err != nil || got != "<${KEY}>" {
			t.Fatalf("%s became %s", &document, masked)
		}
	})
}
