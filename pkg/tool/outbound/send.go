package outbound

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/infra/loopback"
)

const (
	// MaxResponse is the most that a response's body may hold once it is decompressed, in bytes.
	MaxResponse = 8 << 20
	// TimeLimit is the longest that a request may take.
	TimeLimit = 30 * time.Second

	mostRedirects = 5
)

var (
	// ErrOutcomeUnknown means that a request may have been carried out, though no answer can be given.
	ErrOutcomeUnknown = errors.New("the request was sent, and its outcome is unknown")
	// ErrNotSent means that no connection was made.
	ErrNotSent = errors.New("the request was not sent")
	// ErrNotAllowed means that a request or a redirect was refused, and did not reach its host.
	ErrNotAllowed = errors.New("not allowed")

	errTooLarge = fmt.Errorf("the response is larger than the limit of %d MiB", MaxResponse>>20)
)

// A Response has its headers' names in lower case.
type Response struct {
	Status  int
	Headers map[string]string
	Body    string
}

// transport uses no proxy. It keeps no connection and speaks HTTP/1 only, because net/http sends a
// request again by itself when a kept connection or an HTTP/2 stream fails.
var transport = &http.Transport{
	DialContext:            loopback.Redirect((&net.Dialer{}).DialContext),
	DisableKeepAlives:      true,
	TLSClientConfig:        &tls.Config{MinVersion: tls.VersionTLS12, ClientSessionCache: tls.NewLRUClientSessionCache(0)},
	MaxResponseHeaderBytes: 1 << 20,
}

// Send sends a request once. With no hosts, only the request's own scheme, host and port are allowed.
func Send(ctx context.Context, r Request, hosts []string) (Response, error) {
	return SendBy(ctx, transport, r, hosts)
}

// SendBy is Send over another transport.
func SendBy(ctx context.Context, transport http.RoundTripper, r Request, hosts []string) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, TimeLimit)
	defer cancel()
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	request, err := http.NewRequestWithContext(ctx, r.Method, r.URL, strings.NewReader(r.Body))
	if err != nil {
		return Response{}, fmt.Errorf("the request is not valid: %w", WithoutURL(err))
	}
	if len(hosts) > 0 && !Allows(hosts, request.URL) {
		return Response{}, fmt.Errorf("%w: %q is not in allow_hosts", ErrNotAllowed, request.URL.Host)
	}
	request.Header.Set("User-Agent", "shipyard")
	for name, value := range r.Headers {
		if err := CheckHeader(name); err != nil {
			return Response{}, fmt.Errorf("%w: %w", ErrNotAllowed, err)
		}
		request.Header.Set(name, value)
	}
	client := http.Client{Transport: transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		return checkRedirect(next, via, hosts)
	}}
	response, err := exchange(&client, request)
	// A read that was answered, if only with something that is refused, leaves nothing in doubt.
	settled := (request.Method == http.MethodGet || request.Method == http.MethodHead) &&
		(errors.Is(err, ErrNotAllowed) || errors.Is(err, errTooLarge))
	switch {
	case err == nil || settled:
		return response, err
	case connected.Load():
		return response, fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	}
	return response, fmt.Errorf("%w: %w", ErrNotSent, err)
}

func checkRedirect(next *http.Request, via []*http.Request, hosts []string) error {
	first := via[0]
	next.Header.Del("Referer") // It would repeat a key that is in the query.
	switch {
	case len(via) > mostRedirects:
		return fmt.Errorf("%w: more than %d redirects", ErrNotAllowed, mostRedirects)
	case sameOrigin(first.URL, next.URL) && sameOrigin(first.URL, via[len(via)-1].URL):
		return nil
	case !Allows(hosts, next.URL):
		return fmt.Errorf("%w: a redirect to %q, which is not in allow_hosts", ErrNotAllowed, next.URL.Host)
	case via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https":
		return fmt.Errorf("%w: a redirect from https to http", ErrNotAllowed)
	case next.ContentLength > 0:
		return fmt.Errorf("%w: a redirect that would send the body to another host", ErrNotAllowed)
	}
	// Any header could be a credential.
	next.Header = http.Header{"User-Agent": {"shipyard"}, "Accept": {cmp.Or(first.Header.Get("Accept"), "*/*")}}
	return nil
}

func exchange(client *http.Client, request *http.Request) (Response, error) {
	response, err := client.Do(request)
	if err != nil {
		return Response{}, WithoutURL(err)
	}
	defer func() { _ = response.Body.Close() }() // What was read stands.
	body, err := io.ReadAll(io.LimitReader(response.Body, MaxResponse+1))
	if err != nil {
		return Response{}, err
	}
	if len(body) > MaxResponse {
		return Response{}, errTooLarge
	}
	headers := make(map[string]string, len(response.Header))
	for name, values := range response.Header {
		headers[strings.ToLower(name)] = strings.Join(values, ", ")
	}
	return Response{Status: response.StatusCode, Headers: headers, Body: string(body)}, nil
}

// LeavesDoubt is true of a server's own error, or that of a gateway before it, which does not say that nothing happened.
func LeavesDoubt(status int) bool {
	return status >= http.StatusInternalServerError && status != http.StatusNotImplemented &&
		status != http.StatusServiceUnavailable
}

// WithoutURL drops the URL that net/http quotes, which may hold a secret.
func WithoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}
