package outbound

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

// A Request is ready to send.
type Request struct {
	Method, URL string
	Headers     map[string]string
	Body        string
}

// An ArgumentError is an argument that cannot go where the template puts it.
type ArgumentError struct{ message string }

func (e *ArgumentError) Error() string { return e.message }

func unfit(p Part, why string) error {
	if p.Source == Args {
		return &ArgumentError{p.Name + " " + why}
	}
	return fmt.Errorf("the value of %s %s", p.Name, why)
}

// CheckHeader refuses a name that is not one, or that would change where a request goes or ends.
func CheckHeader(name string) error {
	if !httpguts.ValidHeaderFieldName(name) {
		return fmt.Errorf("%q is not the name of a header", name)
	}
	if slices.Contains(
		[]string{"Host", "Content-Length", "Transfer-Encoding", "Connection", "Upgrade"},
		http.CanonicalHeaderKey(name),
	) {
		return fmt.Errorf("a tool cannot set the header %s", name)
	}
	return nil
}

// Render fills in a tool's request.
func (s Scope) Render(spec *bundle.HTTP) (Request, error) {
	request := Request{Method: spec.Method, Headers: map[string]string{}}
	address, err := Parse(spec.URL)
	if err != nil {
		return request, err
	}
	if request.URL, err = s.url(address); err != nil {
		return request, err
	}
	switch {
	case spec.Body != nil:
		request.Headers["Content-Type"] = "application/json"
		request.Body, err = s.json(string(spec.Body))
	case spec.Form != nil:
		request.Headers["Content-Type"] = "application/x-www-form-urlencoded"
		request.Body, err = s.form(spec.Form)
	}
	if err != nil {
		return request, err
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Headers)) {
		t, err := Parse(spec.Headers[name])
		if err != nil {
			return request, err
		}
		if value, whole := s.argument(t); whole && value == nil {
			continue
		}
		if request.Headers[http.CanonicalHeaderKey(name)], err = s.text(t, inHeader); err != nil {
			return request, err
		}
	}
	return request, nil
}

func inHeader(p Part, text string) (string, error) {
	if !httpguts.ValidHeaderFieldValue(text) {
		return "", unfit(p, "goes in a header, and cannot have a line break or a control character")
	}
	return text, nil
}

func (s Scope) form(fields map[string]string) (string, error) {
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		t, err := Parse(fields[name])
		if err != nil {
			return "", err
		}
		if value, whole := s.argument(t); whole {
			pairs = append(pairs, repeat(escapeURL(name), value)...)
			continue
		}
		text, err := s.text(t, func(p Part, text string) (string, error) {
			if p.Source == "" {
				return escapeURL(text), nil
			}
			return s.inQuery(p, text)
		})
		if err != nil {
			return "", err
		}
		pairs = append(pairs, escapeURL(name)+"="+text)
	}
	return strings.Join(pairs, "&"), nil
}

func (s Scope) json(document string) (string, error) {
	value, err := exact.Parse(document)
	if err == nil {
		value, _, err = s.fill(value)
	}
	return exact.String(value), err
}

// fill keeps the type of a placeholder that stands alone. An argument that was not given is absent.
func (s Scope) fill(value any) (filled any, absent bool, err error) {
	switch value := value.(type) {
	case string:
		t, err := Parse(value)
		if err != nil {
			return nil, false, err
		}
		if len(t) != 1 {
			filled, err = s.text(t, verbatim)
			return filled, false, err
		}
		_, given := s.Args[t[0].Name]
		filled, err = s.value(t[0])
		return filled, t[0].Source == Args && !given, err
	case []any:
		for i, item := range value {
			if value[i], _, err = s.fill(item); err != nil {
				return nil, false, err
			}
		}
	case map[string]any:
		for key, item := range value {
			if value[key], absent, err = s.fill(item); err != nil {
				return nil, false, err
			} else if absent {
				delete(value, key)
			}
		}
	}
	return value, false, nil
}
