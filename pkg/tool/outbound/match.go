package outbound

import (
	"regexp"
	"strings"
)

// URLMatches reports whether a request's URL is one that a project names. A path alone matches on any host,
// which is often a variable. The query counts only if the project gives one, and * stands for one segment.
func URLMatches(sent, want string) bool {
	if !strings.Contains(want, "?") {
		sent, _, _ = strings.Cut(sent, "?")
	}
	pattern := strings.ReplaceAll(regexp.QuoteMeta(want), `\*`, `[^/]*`) + "$"
	if !strings.HasPrefix(want, "/") {
		pattern = "^" + pattern
	}
	matches, _ := regexp.MatchString(pattern, sent)
	return matches
}
