package pgtext

import (
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

// A setting is one of Postgres's, with a value.
type setting struct{ name, value string }

var (
	// In options, a backslash makes the next character part of a word.
	optionWord    = lazy.Regexp(`(?s)(?:\\.|[^\s\\])+`)
	optionEscape  = lazy.Regexp(`(?s)\\(.)`)
	optionSetting = lazy.Regexp(`(?s)^(?:-c|--)([^=]+)=(.*)$`)
)

// ownParameters leaves out those that came from PG* variables, and not from the URL.
func ownParameters(url string, parameters map[string]string) map[string]string {
	own := maps.Clone(parameters)
	maps.DeleteFunc(own, func(name, _ string) bool {
		return !regexp.MustCompile(`(^|[?&\s])` + regexp.QuoteMeta(name) + `\s*=`).MatchString(url)
	})
	return own
}

// splitOptions returns the settings in a URL's options. The rest is for whoever answers the connection,
// as Neon's endpoint=ID is.
func splitOptions(options string) (settings []setting, rest string) {
	var others []string
	words := optionWord().FindAllString(options, -1)
	for i := 0; i < len(words); i++ {
		word := words[i]
		if word == "-c" && i+1 < len(words) {
			i++
			word += words[i]
		}
		if match := optionSetting().FindStringSubmatch(optionEscape().ReplaceAllString(word, "$1")); match != nil {
			settings = append(settings, setting{strings.ReplaceAll(match[1], "-", "_"), match[2]})
		} else {
			others = append(others, word)
		}
	}
	return settings, strings.Join(others, " ")
}

// knownSettings picks the settings from a URL's other parameters. The rest are for other drivers, as
// pgbouncer=true is.
func (c *Conn) knownSettings(ctx context.Context, parameters map[string]string) (settings []setting, err error) {
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		results, err := c.Look(ctx, SQL("select pg_catalog.current_setting($1, true)", name))
		if err != nil {
			return nil, err
		}
		if results[0].Rows[0][0] != nil || strings.Contains(name, ".") {
			settings = append(settings, setting{name, parameters[name]})
		}
	}
	return settings, nil
}

// setLocally makes the settings, in order, until the end of the transaction.
func setLocally(settings []setting) Statement {
	var calls, args []string
	for _, s := range settings {
		args = append(args, s.name, s.value)
		calls = append(calls, fmt.Sprintf("pg_catalog.set_config($%d, $%d, true)", len(args)-1, len(args)))
		if strings.EqualFold(s.name, "default_transaction_read_only") {
			// The transaction has begun, so a default is too late for it.
			calls = append(calls, `case when pg_catalog.current_setting('default_transaction_read_only')::bool
				then pg_catalog.set_config('transaction_read_only', 'on', true) end`)
		}
	}
	return SQL("select "+strings.Join(calls, ", "), args...)
}
