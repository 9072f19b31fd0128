package outbound

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

func scope(args map[string]any) Scope {
	return Scope{Args: args, Lookup: func(name string) string {
		return map[string]string{"BASE": "https://api.test/v1/", "KEY": "a&b/c"}[name]
	}}
}

func TestRender(t *testing.T) {
	s := scope(exact.Object(`{"n": 1.10, "list": ["a b", 2], "none": null, "text": "${KEY} {{n}}"}`))
	for want, spec := range map[string]bundle.HTTP{
		`https://api.test/v1/x/1.10?k=a%26b%2Fc `:            {URL: "${BASE}/x/{{ args.n }}?k=${KEY}"},
		`https://api.test?l=a%20b&l=2&fixed `:                {URL: "https://api.test?gone={{absent}}&l={{list}}&fixed"},
		`http://other.test/a%26b/c `:                         {URL: "${UNSET:-http://other.test}/${KEY}"},
		`https://api.test a=%24%7BKEY%7D%20%7B%7Bn%7D%7D%21`: {URL: "https://api.test", Form: map[string]string{"a": "{{text}}!", "b": "{{absent}}"}},
		`https://api.test {"a":1.10,"b":["a b",2],"c":null,"e":"$1.10","f":"${KEY} {{n}}"}`: {
			URL: "https://api.test", Body: json.RawMessage(`{"a": "{{n}}", "b": "{{list}}", "c": "{{none}}", "d": "{{absent}}", "e": "${{n}}", "f": "{{text}}"}`),
		},
	} {
		if r, err := s.Render(&spec); err != nil || r.URL+" "+r.Body != want {
			t.Errorf("got %s %s, %v\nwant %s", r.URL, r.Body, err, want)
		}
	}
}

func TestAnArgumentCannotChooseTheHost(t *testing.T) {
	for _, address := range []string{
		"{{x}}", "{{x}}://a.test/", "https://{{x}}/", "https://a.test{{x}}", "https://{{caller.x}}.a.test/",
		"https://a.test:{{x}}/",
		"${BASE}{{x}}", "https:///{{x}}", "https://${UNSET:-}/{{x}}", "${UNSET:-https:}//{{x}}", "${UNSET:-https:/}/{{x}}",
		"${BASE}://{{x}}", "ftp://a.test/",
	} {
		s := scope(map[string]any{"x": "other.test"})
		s.Caller = s.Args
		if r, err := s.Render(&bundle.HTTP{URL: address}); err == nil {
			t.Errorf("%s became %s", address, r.URL)
		}
	}
}

func TestAnyTextArrivesAsItselfOrIsRefused(t *testing.T) {
	spec := &bundle.HTTP{
		URL:     "https://api.test/a/{{x}}/b?q={{x}}&r=-{{x}}",
		Headers: map[string]string{"X": "{{x}}"},
		Body:    json.RawMessage(`{"k": "-{{x}}"}`),
	}
	pieces := rapid.SampledFrom(strings.Split(`. .. / \ ? # & = + % %2e @ : " é a {{x}} ${KEY}`+" \r\n \t", " "))
	rapid.Check(t, func(t *rapid.T) {
		x := strings.Join(rapid.SliceOfN(pieces, 0, 5).Draw(t, "x"), "")
		r, err := scope(map[string]any{"x": x}).Render(spec)
		_, refused := errors.AsType[*ArgumentError](err)
		if x == "" || x == "." || x == ".." || strings.HasPrefix(x, "../") || strings.Contains(x, "\n") {
			if !refused {
				t.Fatalf("not refused: %+v, %v", r, err)
			}
		}
		if refused && (strings.Trim(x, `/\`) == "" || strings.ContainsAny(x, ".\n")) {
			return
		}
		u, parseErr := url.Parse(r.URL)
		if err != nil || parseErr != nil || u.Host != "api.test" || u.Path != "/a/"+x+"/b" ||
			strings.Count(u.EscapedPath(), "/") != 3 ||
			len(u.Query()) != 2 || u.Query().Get("q") != x || u.Query().Get("r") != "-"+x || r.Headers["X"] != x ||
			exact.Object(r.Body)["k"] != "-"+x {
			t.Fatalf("got %+v, %v", r, err)
		}
	})
}

func TestSecretsAreMaskedInEverySpelling(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringMatching(`k[a-z0-9/+&<"é!~?=]{9,30}`).Draw(t, "secret")
		secrets, quoted := Secrets{"KEY": value, "START": value[:6]}, exact.String(value)
		for _, spelling := range []string{value, url.QueryEscape(value), url.PathEscape(value), quoted[1 : len(quoted)-1], base64.StdEncoding.EncodeToString([]byte(value))} {
			if got := secrets.Mask("(" + spelling + ")"); got != "(${KEY})" {
				t.Fatalf("%s became %s", spelling, got)
			}
		}
		basic := base64.StdEncoding.EncodeToString([]byte(rapid.StringMatching(`[A-Z]{0,3}:`).Draw(t, "user") + value + ":"))
		if got := secrets.Mask(basic); !strings.Contains(got, "${KEY}") || len(got) > len("${KEY}")+12 {
			t.Fatalf("%s became %s", basic, got)
		}
	})
	got := Secrets{"KEY": "a/bcd", "PIN": "1234", "ON": "1"}.MaskJSON(`{"\u0061\/bcd":[1234,51234.5,1,"1"]}`)
	if want := `{"${KEY}":["${PIN}",51234.5,1,"1"]}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
