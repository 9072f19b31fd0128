// Package view has the dashboard's templates. They show what they are given, and fetch nothing.
package view

import (
	"bytes"
	"context"
	"fmt"
	"net/url"

	"github.com/a-h/templ"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/report/words"
)

// Render spells out the characters that could make a text look like another, wherever they are.
// The spelling is JSON's, so JSON in an attribute still holds the original.
func Render(ctx context.Context, component templ.Component) ([]byte, error) {
	var html bytes.Buffer
	if err := component.Render(ctx, &html); err != nil {
		return nil, err
	}
	misleads := func(r rune) bool {
		return (r < ' ' || r > '~') && r != '\n' && r != '\t' && r != '\r' && words.Misleads(r)
	}
	if !bytes.ContainsFunc(html.Bytes(), misleads) {
		return html.Bytes(), nil
	}
	var spelt bytes.Buffer
	for _, r := range html.String() {
		if misleads(r) {
			fmt.Fprintf(&spelt, `\u%04x`, r)
		} else {
			spelt.WriteRune(r)
		}
	}
	return spelt.Bytes(), nil
}

// can only hides what the API would refuse.
func can(ctx context.Context, role string) bool { return access.Has(access.From(ctx), role) }

// changesShared is can for a project's tools and documents, which no one team may change.
func changesShared(ctx context.Context) bool {
	return can(ctx, access.Deployer) && access.From(ctx).GetTeam() == ""
}

// Path joins the escaped parts of a page's address.
func Path(parts ...any) string {
	path := ""
	for _, part := range parts {
		path += "/" + url.PathEscape(fmt.Sprint(part))
	}
	return path
}

// With adds names and values to a path as its query, but for the empty ones.
func With(path string, pairs ...string) string {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

// A Link is a text that leads somewhere.
type Link struct{ Text, To string }

// A Pager leads on from one page of a list.
type Pager struct{ First, Next string }

// Projects is the project that a page is about, among those that the token sees.
type Projects struct {
	Current string
	All     []string
}

// link keeps addresses short where there is only one project.
func (p Projects) link(path string, pairs ...string) string {
	if len(p.All) > 1 {
		pairs = append(pairs, "project", p.Current)
	}
	return With(path, pairs...)
}

func when[T any](condition bool, then, otherwise T) T {
	if condition {
		return then
	}
	return otherwise
}

func current(is bool) string { return when(is, "page", "false") }
