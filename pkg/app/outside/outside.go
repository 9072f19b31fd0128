// Package outside is the proxy that catches what an app sends to other systems. It forwards nothing.
package outside

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
)

const (
	largestBody  = 8 << 20
	mostRequests = 10_000
)

// A Proxy is safe for concurrent use.
type Proxy struct {
	authority *Authority

	mu       sync.Mutex
	standIns []*gatev1.FetchAnswer
	caught   []*gatev1.HttpRequest
	failure  error
	// begun counts all requests and tunnels so far, and busy those that are under way.
	begun, busy int64
}

// Serve answers a listener's requests until ctx ends.
func Serve(ctx context.Context, listener net.Listener, authority *Authority) *Proxy {
	p := &Proxy{authority: authority}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				p.converse(prompt(conn), "")
			}()
		}
	}()
	return p
}

// Answer sets the stand-ins. The first that matches a request answers it.
func (p *Proxy) Answer(standIns []*gatev1.FetchAnswer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.standIns = standIns
}

// Activity counts all requests so far, and says whether one is under way.
func (p *Proxy) Activity() (begun int64, busy bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.begun, p.busy > 0
}

// Take returns the requests since it was last called, and an error if one of them got no real answer.
func (p *Proxy) Take() (requests []*gatev1.HttpRequest, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	requests, err, p.caught, p.failure = p.caught, p.failure, nil, nil
	return requests, err
}

// working runs one step of a conversation, and keeps its error.
func (p *Proxy) working(step func() error) bool {
	p.mu.Lock()
	p.begun, p.busy = p.begun+1, p.busy+1
	p.mu.Unlock()
	err := step()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busy, p.failure = p.busy-1, cmp.Or(p.failure, err)
	return err == nil
}

// converse serves one connection. In a tunnel, host is where the app thinks that it leads.
func (p *Proxy) converse(conn net.Conn, host string) {
	for reader := bufio.NewReader(conn); ; {
		if _, err := reader.Peek(1); err != nil {
			return
		}
		var tunnel *tls.Conn
		if !p.working(func() error {
			request, err := http.ReadRequest(reader)
			switch {
			case err != nil:
				return fmt.Errorf("it sent something other than HTTP to %s", cmp.Or(host, "its proxy"))
			case request.Method == http.MethodConnect:
				host = request.Host
				tunnel, err = p.open(conn, host)
				return err
			case host != "":
				request.URL.Scheme, request.URL.Host = "https", strings.TrimSuffix(host, ":443")
			}
			return p.answer(conn, request)
		}) {
			return
		}
		if tunnel != nil {
			p.converse(tunnel, host)
			return
		}
	}
}

func (p *Proxy) open(conn net.Conn, host string) (*tls.Conn, error) {
	name, _, _ := net.SplitHostPort(host)
	certificate, err := p.authority.certificate(name)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	tunnel := tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12})
	_, err = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
	if err = cmp.Or(err, tunnel.HandshakeContext(ctx)); err != nil {
		const format = "its request to %s could not be read (%w); its client must trust the certificate in SSL_CERT_FILE"
		return nil, fmt.Errorf(format, host, err)
	}
	return tunnel, nil
}

func (p *Proxy) answer(conn net.Conn, request *http.Request) error {
	if request.Header.Get("Expect") != "" {
		_, _ = io.WriteString(conn, "HTTP/1.1 100 Continue\r\n\r\n") // A failure shows in the next read.
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, request.Body, largestBody))
	if err != nil {
		return fmt.Errorf("its request to %s could not be read: %w", request.URL.Host, err)
	}
	// Of the headers only the type is kept, since any other could be a credential.
	caught := &gatev1.HttpRequest{
		Method: request.Method, Url: strings.ToValidUTF8(request.URL.String(), ""), Body: strings.ToValidUTF8(string(body), "\uFFFD"),
		Headers: map[string]string{"Content-Type": strings.ToValidUTF8(request.Header.Get("Content-Type"), "")},
	}
	standIn, err := p.catch(caught)
	response := &http.Response{
		StatusCode: int(cmp.Or(standIn.GetStatus(), http.StatusBadGateway)), ProtoMajor: 1, ProtoMinor: 1, Request: request,
		Header: http.Header{}, ContentLength: int64(len(standIn.GetBody())),
		Body: io.NopCloser(strings.NewReader(standIn.GetBody())),
	}
	for name, value := range standIn.GetHeaders() {
		response.Header.Set(name, value)
	}
	writer := bufio.NewWriter(conn)
	_ = cmp.Or(response.Write(writer), writer.Flush()) // The request counts even if the app does not wait for its answer.
	return err
}

func (p *Proxy) catch(request *gatev1.HttpRequest) (*gatev1.FetchAnswer, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.caught) == mostRequests {
		return nil, fmt.Errorf("it sent more than the limit of %d requests in one call", mostRequests)
	}
	p.caught = append(p.caught, request)
	for _, standIn := range p.standIns {
		method := cmp.Or(standIn.GetMethod(), request.GetMethod())
		if method == request.GetMethod() && outbound.URLMatches(request.GetUrl(), standIn.GetUrl()) {
			return standIn, nil
		}
	}
	address, _, _ := strings.Cut(request.GetUrl(), "?")
	return nil, fmt.Errorf("it sent %s %.300s, which has no stand-in; give one under outside, in the app or the scenario",
		request.GetMethod(), address)
}
