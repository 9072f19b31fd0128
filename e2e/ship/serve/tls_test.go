package serve

import (
	"crypto/tls"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

// fromOwnPage sends the token and the server's own origin, and wants one version of HTTP.
type fromOwnPage struct {
	*http.Transport
	t     *testing.T
	major int
}

func (p fromOwnPage) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+token)
	r.Header.Set("Origin", "https://"+r.URL.Host)
	response, err := p.Transport.RoundTrip(r)
	if err == nil && response.ProtoMajor != p.major {
		p.t.Errorf("the answer came over %s", response.Proto)
	}
	return response, err
}

func TestTLS(t *testing.T) {
	t.Parallel()
	cert, key, roots := harness.SelfSigned(t)
	s := serve(t, desk(t), noDatabase, anyCaller, "SHIPYARD_TLS_CERT="+cert, "SHIPYARD_TLS_KEY="+key)
	for _, major := range []int{1, 2} {
		transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: major == 2}
		t.Cleanup(transport.CloseIdleConnections)
		for _, revision := range revisions {
			endpoint := &mcp.StreamableClientTransport{
				Endpoint:   s.url + "/mcp",
				HTTPClient: &http.Client{Transport: fromOwnPage{transport, t, major}},
				MaxRetries: -1,
			}
			c := connect(t, endpoint, revision, nil)
			c.ok("builtin.hash", `{"text": "a"}`, "ca978112")
			c.refused("close", `{}`, "Count first.")
		}
	}
	s.url = strings.Replace(s.url, "https://", "http://", 1)
	s.fetch(http.MethodGet, "/readyz", "", nil, http.StatusBadRequest)
	harness.Run(t, desk(t), "SHIPYARD_MCP_TOKEN="+token, "SHIPYARD_TLS_CERT="+cert, "run-bundle", ".", "--listen", ":0").
		Want(t, 2, "SHIPYARD_TLS_KEY")
}
