package outbound

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
)

func spell(t Template) string {
	var text strings.Builder
	for _, p := range t {
		switch {
		case p.Source == "":
			text.WriteString(p.Text)
		case p.Source != Env:
			text.WriteString("{{" + p.Source + "." + p.Name + "}}")
		case p.Optional:
			text.WriteString("${" + p.Name + ":-" + p.Text + "}")
		default:
			text.WriteString("${" + p.Name + "}")
		}
	}
	return text.String()
}

// A template that parses means the same when it is spelt out again, and as a URL its host does not
// depend on the argument. Nothing is sent.
func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{"${BASE}/a/{{ x }}?q={{args.x}}&k=${KEY}", "https://a.test:1/{{caller.x}}", "${U:-http://a.test}/{{x}}", "${{x}}", "{{{x}}}", "{{a.b.c}}"} {
		f.Add(seed, "@other.test/")
	}
	f.Fuzz(func(t *testing.T, text, argument string) {
		if parsed, err := ParseEnv(text); err == nil && spell(parsed) != text {
			t.Fatalf("ParseEnv read %q as %q", text, spell(parsed))
		}
		parsed, err := Parse(text)
		if err != nil {
			return
		}
		if again, err := Parse(spell(parsed)); err != nil || !slices.Equal(parsed, again) {
			t.Fatalf("%q is %v, but spelt out again it is %v, %v", text, parsed, again, err)
		}
		var hosts []string
		for _, x := range []string{"a", argument} {
			request, err := scope(map[string]any{"x": x}).Render(&bundle.HTTP{URL: text})
			if u, parseErr := url.Parse(request.URL); err == nil && parseErr == nil {
				hosts = append(hosts, u.Scheme+"://"+u.Host)
			}
		}
		if len(slices.Compact(hosts)) > 1 {
			t.Fatalf("in %q, the argument %q changed the host: %v", text, argument, hosts)
		}
	})
}
