package screen

import (
	"net/url"
	"regexp"
	"strings"
)

var (
	// A reference counts as its default, and a placeholder as nothing.
	reference  = regexp.MustCompile(`\$\{\w+(?::-([^}]*))?\}|\{\{[^}]*\}\}`)
	secretName = regexp.MustCompile(
		`(?i)^(proxy-)?authorization$|cookie|secret|passw|credential|signature|(^|[-_.]|api|auth|access)(key|token|auth)$`,
	)
	harmless   = regexp.MustCompile(`(?i)idempotency|public|publishable|(page|sort|partition|cache)[-_.]?(key|token)`)
	scheme     = regexp.MustCompile(`(?i)\b(bearer|basic|token|apikey|bot)\b|\w+=(\s|;|$)|[\s:;,="]`)
	knownShape = regexp.MustCompile(
		`\b(sk[-_][A-Za-z0-9_-]{12,}|gh[pousr]_\w{20,}|github_pat_\w+|AKIA[A-Z0-9]{16}|xox[abprs]-[\w-]{10,}|AIza[\w-]{30,}|eyJ[\w-]{8,}\.[\w-]{8,}\.)|-----BEGIN [A-Z ]*PRIVATE KEY`,
	)
)

// Secret reports whether a header or a variable holds one as written text.
func Secret(name, value string) bool {
	written := reference.ReplaceAllString(value, "$1")
	if address, err := url.Parse(written); err == nil && address.Scheme != "" && strings.Contains(written, "://") {
		return SecretInURL(value)
	}
	return knownShape.MatchString(written) ||
		secretName.MatchString(name) && !harmless.MatchString(name) && scheme.ReplaceAllString(written, "") != ""
}

var userInfo = regexp.MustCompile(`://[^/@:?#]*:[^/@?#]+@`)

// SecretInURL reports whether a URL holds one as written text.
func SecretInURL(address string) bool {
	written := reference.ReplaceAllString(address, "$1")
	_, query, _ := strings.Cut(written, "?")
	for pair := range strings.SplitSeq(query, "&") {
		if name, value, _ := strings.Cut(pair, "="); value != "" && secretName.MatchString(name) &&
			!harmless.MatchString(name) {
			return true
		}
	}
	return knownShape.MatchString(written) || userInfo.MatchString(written)
}
