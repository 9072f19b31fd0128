package outbound

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

// A urlTemplate is split by its literal text, so no value can move from one section to another.
type urlTemplate struct {
	// origin has the scheme, host and port, and any path that comes with a variable's value.
	origin, path Template
	query        []Template
}

var (
	scheme      = lazy.Regexp(`(?i)^https?://`)
	wholeOrigin = lazy.Regexp(`(?i)^https?://[^/?#]`)
	escapedMask = lazy.Regexp(`%24%7B(\w+)%7D`)
)

// CheckURL refuses a URL whose scheme, host or port a model or a caller could choose.
func CheckURL(t Template) error {
	_, err := splitURL(t)
	return err
}

func splitURL(t Template) (u urlTemplate, err error) {
	if slices.ContainsFunc(t, func(p Part) bool { return p.Source == "" && strings.ContainsAny(p.Text, "# \t\r\n") }) {
		return u, errors.New("a url cannot have a # or white space; write %23 or %20")
	}
	base, query := t.cut("?")
	for len(query) > 0 {
		var pair Template
		pair, query = query.cut("&")
		u.query = append(u.query, pair)
	}
	if len(base) == 0 || base[0].Source == "" && !scheme().MatchString(base[0].Text) {
		return u, errors.New("a url starts with https://, http:// or a variable")
	}
	u.origin = base
	for i, part := range base {
		if part.Source != "" {
			continue
		}
		// The slashes of :// do not start the path.
		if at := strings.Index(strings.Replace(part.Text, "://", ":__", 1), "/"); at >= 0 {
			u.origin, u.path = slices.Concat(base[:i], Template{{Text: part.Text[:at]}}),
				slices.Concat(Template{{Text: part.Text[at:]}}, base[i+1:])
			break
		}
	}
	for _, part := range u.origin {
		if !part.trusted() {
			return u, fmt.Errorf(
				"{{%s.%s}} could choose the url's scheme, host or port; it must come after the / that starts the path",
				part.Source,
				part.Name,
			)
		}
	}
	if len(u.origin) <= 2 && u.origin[0].Source == "" &&
		!slices.ContainsFunc(u.origin, func(p Part) bool { return p.Source != "" }) {
		if parsed, err := url.Parse(u.origin[0].Text); err != nil || parsed.Hostname() == "" {
			return u, fmt.Errorf("%q does not name a host", u.origin[0].Text)
		}
	}
	return u, nil
}

func (s Scope) url(t Template) (string, error) {
	u, err := splitURL(t)
	if err != nil {
		return "", err
	}
	origin, err := s.text(u.origin, verbatim)
	if err != nil {
		return "", err
	}
	if s.Lookup != nil && !s.Masked && !wholeOrigin().MatchString(origin) {
		return "", errors.New("with its variables filled in, the url does not start with https:// or http:// and a host")
	}
	path, err := s.text(u.path, s.inPath)
	if err != nil {
		return "", err
	}
	if path != "" {
		origin = strings.TrimSuffix(origin, "/")
	}
	var pairs []string
	for _, pair := range u.query {
		key, value := pair.cut("=")
		if _, whole := s.argument(value); !whole {
			key, value = pair, nil
		}
		name, err := s.text(key, s.inQuery)
		if err != nil {
			return "", err
		}
		if value == nil {
			pairs = append(pairs, name)
			continue
		}
		argument, _ := s.argument(value)
		pairs = append(pairs, repeat(name, argument)...)
	}
	switch {
	case len(pairs) == 0:
		return origin + path, nil
	case strings.Contains(origin, "?"):
		return origin + path + "&" + strings.Join(pairs, "&"), nil
	}
	return origin + path + "?" + strings.Join(pairs, "&"), nil
}

// repeat gives a key once for each item of a list, and not at all for an argument that is absent.
func repeat(key string, argument any) (pairs []string) {
	items, isList := argument.([]any)
	if !isList {
		items = []any{argument}
	}
	for _, item := range items {
		if item != nil {
			pairs = append(pairs, key+"="+escapeURL(exact.Text(item)))
		}
	}
	return pairs
}

func escapeURL(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

func escapePath(text string) string { return strings.ReplaceAll(escapeURL(text), "%2F", "/") }

// legible keeps a mask as it is written.
func (s Scope) legible(escaped string) string {
	if s.Lookup != nil && !s.Masked {
		return escaped
	}
	return escapedMask().ReplaceAllString(escaped, "$${$1}")
}

func (s Scope) inQuery(p Part, text string) (string, error) {
	switch {
	case p.Source == "":
		return text, nil
	case p.trusted():
		return s.legible(escapeURL(text)), nil
	}
	return escapeURL(text), nil
}

// inPath refuses dots, because servers resolve them even when they are escaped. An empty value would
// name the whole collection in the place of one item.
func (s Scope) inPath(p Part, text string) (string, error) {
	switch {
	case p.Source == "":
		return text, nil
	case p.trusted():
		return s.legible(escapePath(text)), nil
	}
	segments := strings.FieldsFunc(text, func(r rune) bool { return r == '/' || r == '\\' })
	if len(segments) == 0 || slices.Contains(segments, ".") || slices.Contains(segments, "..") {
		return "", unfit(p, "is part of a path, and cannot be empty or have . or .. as a segment")
	}
	return escapeURL(text), nil
}
