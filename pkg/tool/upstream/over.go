package upstream

import (
	"net/http"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
)

// Over is New for an upstream that has a transport of its own in place of a URL.
func Over(transport http.RoundTripper, name string, secrets outbound.Masker, trustedFor time.Duration) *Client {
	return &Client{Transport: transport, name: name, url: "http://app", masker: secrets, trustedFor: trustedFor}
}
