package outbound

import (
	"cmp"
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

func TestAShortValueIsNotMaskedInsideAnotherNumberOrID(t *testing.T) {
	secrets := Secrets{"SHOP": "1001", "acme": "acme", "KEY": "0123456789abcdef", "URL": "https://x.test/1001/y"}
	for text, want := range map[string]string{
		`{"order":"510012","cents":21001,"id":"A-1001","sum":"1001.50","of":"cus_acme","at":-1001}`: "",
		`["1001",1001,"/shops/1001/a","It is 1001.","a\n1001","shop%3D1001","1001 1001"]`:           `["${SHOP}","${SHOP}","/shops/${SHOP}/a","It is ${SHOP}.","a\n${SHOP}","shop%3D${SHOP}","${SHOP} ${SHOP}"]`,
		`["x0123456789abcdefx","https://x.test/1001/y","acme"]`:                                     `["x${KEY}x","${URL}","${acme}"]`,
		`"Basic dXNlcjoxMDAx"`: `"Basic dXNlcjo${SHOP}"`,
	} {
		if got := secrets.MaskJSON(text); got != cmp.Or(want, text) {
			t.Errorf("%s became %s", text, got)
		}
	}
}
