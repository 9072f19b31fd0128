package loader

import (
	"context"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// Settings are those that every session of a twin starts with, by name.
type Settings map[string]string

// The settings that a project can give by itself.
const (
	TimeZone   = "timezone"
	SearchPath = "search_path"
)

// merge lets later settings beat earlier ones, and leaves out the empty.
func merge(all ...Settings) Settings {
	merged := Settings{}
	for _, settings := range all {
		for name, value := range settings {
			if value != "" {
				merged[name] = value
			}
		}
	}
	return merged
}

// carried reports whether a setting decides what SQL returns. One of an extension's may be for superusers only.
func (l *loader) carried(name string) bool {
	if prefix, _, custom := strings.Cut(name, "."); custom {
		_, ofExtension := l.extensions[prefix]
		return !ofExtension && !slices.Contains([]string{"shipyard", "auto_explain", "pgaudit"}, prefix)
	}
	return slices.Contains([]string{TimeZone, SearchPath, "intervalstyle", "default_text_search_config"}, name)
}

// List spells each setting as NAME=VALUE.
func (s Settings) List() (list []string) {
	for name, value := range s {
		list = append(list, name+"="+value)
	}
	return list
}

// checkSettings has Postgres read the values. A session would only warn of a bad one, and go on without it.
func (l *loader) checkSettings(ctx context.Context, settings Settings) error {
	for name, value := range merge(settings) {
		if _, err := l.Admin.Exec(ctx, "select pg_catalog.set_config($1, $2, true)", name, value); err != nil {
			return err
		}
	}
	return nil
}

// storeSetting handles the SET or RESET, at the given token, of an ALTER DATABASE or ALTER ROLE.
func (l *loader) storeSetting(s *statement, at int, into Settings) step {
	if s.past(at, "set", "reset") < 0 {
		return step{}
	}
	name, value := s.at(at+1).Value(), at+2
	for ; s.at(value).Is("."); value += 2 {
		name += "." + s.at(value+1).Value()
	}
	name, value = strings.ToLower(name), s.skip(value, "to", "=")
	if s.past(at+1, "time zone") >= 0 {
		name, value = TimeZone, at+3
	}
	if name != "all" && !l.carried(name) {
		return step{}
	}
	return step{effect: func(ctx context.Context) error {
		var text string
		switch {
		case s.at(at).Is("reset"), s.past(value, "default", "local") >= 0:
		case s.past(value, "from current") >= 0:
			if err := l.Owner.QueryRow(ctx, "select pg_catalog.current_setting($1)", name).Scan(&text); err != nil {
				return err
			}
		case name == SearchPath:
			var schemas []string
			for _, i := range s.names(value) {
				schemas = append(schemas, pgtext.Ident(s.at(i).Value()))
			}
			text = strings.Join(schemas, ", ")
		case s.isName(value) && !s.isName(value+1):
			text = s.at(value).Value()
		default: // A number, or an interval.
			text = s.text(value, len(s.tokens))
		}
		if into[name] = text; name == "all" {
			clear(into)
		}
		return l.checkSettings(ctx, Settings{TimeZone: into[TimeZone], "intervalstyle": into["intervalstyle"]})
	}}
}

// roleSetting handles ALTER ROLE ... SET, which applies at login. It counts for the role that tools are
// taken to log in as: the session's role if the project names one, and else the owner.
func (l *loader) roleSetting(s *statement, name string) (result step) {
	everyone := s.at(2).Is("all")
	if everyone || name == l.SessionRole || l.SessionRole == "" && !l.roles.isProjects(name) {
		at := 3
		if s.at(at).Is("in") {
			at += 3
		}
		result = l.storeSetting(s, at, l.ofRole)
	}
	if !everyone && l.roles.isProjects(name) {
		result.roles = []string{name}
	}
	return result
}

// A CollationError means that the files create their database with a collation, which the one being
// loaded lacks. The load has to start again in a database that has it.
type CollationError struct{ Collation string }

func (e *CollationError) Error() string { return "the files ask for collation " + e.Collation }

func (l *loader) createDatabase(s *statement) step {
	for _, option := range []string{"icu_locale", "builtin_locale", "lc_collate", "locale"} {
		if value := s.skip(s.after(3, option), "="); s.isName(value) {
			collation := s.at(value).Value()
			if l.Collation != "" || pgtext.Language(collation) == pgtext.ByteOrder {
				break
			}
			return step{effect: func(context.Context) error { return &CollationError{collation} }}
		}
	}
	return step{}
}
