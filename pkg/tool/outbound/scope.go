package outbound

import (
	"fmt"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

// A Scope holds what templates refer to, as values of package exact.
type Scope struct {
	Args, Caller map[string]any
	// Variables are the tool's, with their ${VAR} references.
	Variables map[string]string
	CallID    string
	// Lookup reads a ${VAR}. If it is nil none is read: one with a default takes it, and any other is masked.
	Lookup func(name string) string
	// Masked writes ${VAR} in the place of each value that Lookup gives.
	Masked bool
}

// Expand resolves the ${VAR} references in text.
func (s Scope) Expand(text string) (string, error) {
	t, err := ParseEnv(text)
	if err != nil {
		return "", err
	}
	return s.text(t, verbatim)
}

// value is nil for an argument that is absent.
func (s Scope) value(p Part) (any, error) {
	switch p.Source {
	case Args:
		return s.Args[p.Name], nil
	case Caller:
		if s.Caller[p.Name] == nil {
			return nil, fmt.Errorf("the caller has no %s", p.Name)
		}
		return s.Caller[p.Name], nil
	case Variables:
		text, ok := s.Variables[p.Name]
		if !ok {
			return nil, fmt.Errorf("the tool has no variable %s", p.Name)
		}
		return s.Expand(text)
	case Call:
		return s.CallID, nil
	case Env:
		return s.env(p)
	}
	return p.Text, nil
}

func (s Scope) env(p Part) (string, error) {
	var value string
	if s.Lookup != nil {
		value = s.Lookup(p.Name)
	}
	switch {
	case value == "" && p.Optional:
		return p.Text, nil
	case s.Lookup == nil || s.Masked && value != "":
		return mask(p.Name), nil
	case value == "":
		return "", fmt.Errorf("the variable %s is not set", p.Name)
	}
	return value, nil
}

func mask(name string) string { return "${" + name + "}" }

// An escaper fits a part's text to the place where it goes.
type escaper func(p Part, text string) (string, error)

func verbatim(_ Part, text string) (string, error) { return text, nil }

func (s Scope) text(t Template, escape escaper) (string, error) {
	var out strings.Builder
	for _, part := range t {
		value, err := s.value(part)
		if err != nil {
			return "", err
		}
		if value == nil {
			value = ""
		}
		text, err := escape(part, exact.Text(value))
		if err != nil {
			return "", err
		}
		out.WriteString(text)
	}
	return out.String(), nil
}

// argument returns the value of a template that is one argument and nothing else.
func (s Scope) argument(t Template) (value any, ok bool) {
	if len(t) != 1 || t[0].Source != Args {
		return nil, false
	}
	return s.Args[t[0].Name], true
}
