// Package outbound is how tools reach other systems: it renders requests from templates, sends them
// once to the hosts that are allowed, and masks secrets in what comes back.
package outbound

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
)

// The sources of a template's values. Env is written ${NAME}, and the others {{SOURCE.NAME}}.
const (
	Args      = "args"
	Caller    = "caller"
	Variables = "variables"
	Call      = "call"
	Env       = "$"
)

// A Part is literal Text, if it has no Source, or a reference to a value.
type Part struct {
	Source, Name string
	// Text is also the default of a ${NAME:-default}, which is Optional.
	Text     string
	Optional bool
}

// trusted reports whether the project or its operator chose the value, and not a model or a caller.
func (p Part) trusted() bool { return p.Source == "" || p.Source == Env || p.Source == Variables }

// A Template is text that is split once, so nothing put into it is ever expanded.
type Template []Part

var (
	reference    = lazy.Regexp(`\$\{([A-Za-z_]\w*)(:-[^{}]*)?\}|\{\{\s*([^{}\s]+)\s*\}\}`)
	envReference = lazy.Regexp(`\$\{([A-Za-z_]\w*)(:-[^{}]*)?\}`)
)

// Parse reads text with ${VAR} references and {{placeholders}}.
func Parse(text string) (Template, error) {
	t, err := parse(text, reference())
	if slices.ContainsFunc(t, func(p Part) bool { return p.Source == "" && strings.Contains(p.Text, "{{") }) {
		return nil, fmt.Errorf("a placeholder is written {{args.NAME}}, unlike the one in %q", text)
	}
	return t, err
}

// ParseEnv reads text that has ${VAR} references only.
func ParseEnv(text string) (Template, error) { return parse(text, envReference()) }

func parse(text string, pattern *regexp.Regexp) (Template, error) {
	var t Template
	for text != "" {
		literal, match := text, pattern.FindStringSubmatch(text)
		if text = ""; match != nil {
			literal, text, _ = strings.Cut(literal, match[0])
		}
		if strings.Contains(literal, "${") {
			return nil, fmt.Errorf("a variable is written ${NAME} or ${NAME:-default}, unlike the one in %q", literal)
		}
		if literal != "" {
			t = append(t, Part{Text: literal})
		}
		switch {
		case match == nil:
		case match[1] != "":
			fallback, optional := strings.CutPrefix(match[2], ":-")
			t = append(t, Part{Source: Env, Name: match[1], Text: fallback, Optional: optional})
		default:
			part, err := placeholder(match[3])
			if err != nil {
				return nil, err
			}
			t = append(t, part)
		}
	}
	return t, nil
}

func placeholder(path string) (Part, error) {
	source, name, dotted := strings.Cut(path, ".")
	if !dotted {
		source, name = Args, path
	}
	if sources := []string{Args, Caller, Variables, Call}; !slices.Contains(sources, source) {
		return Part{}, fmt.Errorf("{{%s}} has the unknown source %q%s", path, source, suggest.Hint(source, sources))
	}
	if name == "" || strings.Contains(name, ".") || source == Call && name != "id" {
		return Part{}, fmt.Errorf(
			"a placeholder is {{args.NAME}}, {{caller.FIELD}}, {{variables.NAME}} or {{call.id}}, not {{%s}}",
			path,
		)
	}
	return Part{Source: source, Name: name}, nil
}

// cut splits the template at the first separator in its literal text.
func (t Template) cut(separator string) (before, after Template) {
	for i, part := range t {
		if head, tail, found := strings.Cut(part.Text, separator); found && part.Source == "" {
			empty := func(p Part) bool { return p == Part{} }
			return slices.DeleteFunc(slices.Concat(t[:i], Template{{Text: head}}), empty),
				slices.DeleteFunc(slices.Concat(Template{{Text: tail}}, t[i+1:]), empty)
		}
	}
	return t, nil
}
