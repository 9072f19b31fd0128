package screen

import (
	"net/url"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

var (
	// A reference counts as its default, and a placeholder as nothing.
	reference  = lazy.Regexp(`\$\{\w+(?::-([^}]*))?\}|\{\{[^}]*\}\}`)
	secretName = lazy.Regexp(
		`(?i)^(proxy-)?authorization$|cookie|secret|passw|credential|signature|(^|[-_.]|api|auth|access)(key|token|auth)$`,
	)
	harmless   = lazy.Regexp(`(?i)idempotency|public|publishable|(page|sort|partition|cache)[-_.]?(key|token)`)
	scheme     = lazy.Regexp(`(?i)\b(bearer|basic|token|apikey|bot)\b|\w+=(\s|;|$)|[\s:;,="]`)
	knownShape = lazy.Regexp(
		`\b(sk[-_][A-Za-z0-9_-]{12,}|gh[pousr]_\w{20,}|github_pat_\w+|AKIA[A-Z0-9]{16}|xox[abprs]-[\w-]{10,}|AIza[\w-]{30,}|eyJ[\w-]{8,}\.[\w-]{8,}\.)|-----BEGIN [A-Z ]*PRIVATE KEY`,
	)
)

// Secret reports whether a header or a variable holds one as written text.
func Secret(name, value string) bool {
	written := reference().ReplaceAllString(value, "$1")
	if address, err := url.Parse(written); err == nil && address.Scheme != "" && strings.Contains(written, "://") {
		return SecretInURL(value)
	}
	return knownShape().MatchString(written) ||
		secretName().MatchString(name) && !harmless().MatchString(name) && scheme().ReplaceAllString(written, "") != ""
}

var userInfo = lazy.Regexp(`://[^/@:?#]*:[^/@?#]+@`)

// SecretInURL reports whether a URL holds one as written text.
func SecretInURL(address string) bool {
	written := reference().ReplaceAllString(address, "$1")
	_, query, _ := strings.Cut(written, "?")
	for pair := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(pair, "="); value != "" && secretName().MatchString(name) &&
			!harmless().MatchString(name) {
			return true
		}
	}
	return knownShape().MatchString(written) || userInfo().MatchString(written)
}
