package api

import (
	"crypto/tls"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

func TestTLS(t *testing.T) {
	t.Parallel()
	cert, key, roots := harness.SelfSigned(t)
	other, _, _ := harness.SelfSigned(t)
	natsAddress := freeAddress(t)
	s := harness.Up(t, "SHIPYARD_TLS_CERT="+cert, "SHIPYARD_TLS_KEY="+key, "--nats-listen", natsAddress)
	plain := strings.Replace(s.URL, "https://", "http://", 1)

	s.Run(t, s.Home, "SHIPYARD_TLS_CA="+cert, "audit", "verify").Want(t, 0, "whole")
	s.Run(t, s.Home, "SHIPYARD_TLS_CA="+other, "audit", "verify").Want(t, 3, "certificate")
	s.Run(t, s.Home, "audit", "verify").Want(t, 3, "certificate")
	s.Run(t, s.Home, "SHIPYARD_URL="+plain, "audit", "verify").Want(t, 3)

	client := restAs(t, s, harness.AdminToken)
	for _, http2 := range []bool{false, true} {
		client.http.Transport = &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: http2}
		client.do("GET /v1/whoami", "").want(200, `"name":"admin"`)
		client.http.CloseIdleConnections()
	}
	client.url = plain
	client.do("GET /readyz", "").want(400)

	conn := must(nats.Connect(natsAddress, nats.Token(harness.AdminToken), nats.RootCAs(cert)))(t)
	defer conn.Close()
	if !conn.TLSRequired() {
		t.Error("NATS does not require TLS")
	}
	if _, err := nats.Connect(natsAddress, nats.Token(harness.AdminToken)); err == nil ||
		!strings.Contains(err.Error(), "certificate") {
		t.Errorf("a NATS client that does not know the certificate got %v", err)
	}

	harness.Run(t, s.Home, "SHIPYARD_TLS_CERT="+cert, "up", "--listen", ":0").Want(t, 3, "SHIPYARD_TLS_KEY")
	harness.Run(t, s.Home, "up", "--listen", ":0", "--nats-listen", natsAddress).Want(t, 3, "--nats-listen", "in use")
}
