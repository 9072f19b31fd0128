package outbound

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

var hostPattern = lazy.Regexp(`^(\*|(?:\*\.)?[\w-]+(?:\.[\w-]+)*|\[[0-9a-fA-F:.]+\])(?::(\d{1,5}))?$`)

// CheckHost refuses what cannot be an entry of allow_hosts.
func CheckHost(entry string) error {
	if !hostPattern().MatchString(entry) {
		return fmt.Errorf("an allowed host is written api.example.com, api.example.com:8443, *.example.com or *, not %q", entry)
	}
	return nil
}

// Allows reports whether a URL is on one of the hosts. An entry with no port allows any.
func Allows(hosts []string, u *url.URL) bool {
	host := strings.ToLower(u.Hostname())
	return host != "" && (u.Scheme == "http" || u.Scheme == "https") &&
		slices.ContainsFunc(hosts, func(entry string) bool {
			match := hostPattern().FindStringSubmatch(strings.ToLower(entry))
			if match == nil || match[2] != "" && match[2] != port(u) {
				return false
			}
			if suffix, wild := strings.CutPrefix(match[1], "*"); wild {
				return strings.HasSuffix(host, suffix)
			}
			return host == strings.Trim(match[1], "[]")
		})
}

func port(u *url.URL) string {
	return cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
}

func sameOrigin(a, b *url.URL) bool {
	return a.Scheme == b.Scheme && strings.EqualFold(a.Hostname(), b.Hostname()) && port(a) == port(b)
}
