package provider

import (
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/infra/loopback"
)

// NewHTTPClient returns a client that keeps a connection alive for each concurrent call.
func NewHTTPClient(concurrency int) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         loopback.Redirect((&net.Dialer{Timeout: 5 * time.Second}).DialContext),
			ForceAttemptHTTP2:   true,
			MaxIdleConnsPerHost: concurrency,
			IdleConnTimeout:     90 * time.Second,
			TLSHandshakeTimeout: 10 * time.Second,
			WriteBufferSize:     32 << 10, // A usual request leaves in one write.
		},
		// Conversations go to the configured address and nowhere else.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// StatusFailure classes an unsuccessful response by its status. The server's own words are detail.
func StatusFailure(res *http.Response, detail string) *Failure {
	code := res.StatusCode
	failure := Fail(Permanent, "HTTP %d", code)
	failure.Status = code
	if text := http.StatusText(code); text != "" {
		failure.Cause += " " + text
	}
	if detail = strings.TrimSpace(detail); detail != "" {
		failure.Cause += ": " + detail
	}
	if code >= 500 || code == http.StatusRequestTimeout || code == http.StatusTooManyRequests {
		failure.Kind, failure.RetryAfter = Transient, retryAfter(res.Header)
	}
	if code == http.StatusPaymentRequired {
		return failure.Reclass(Quota)
	}
	return failure
}

// Reclass changes a StatusFailure that the server's words explain better than its status does.
func (f *Failure) Reclass(kind Kind) *Failure {
	f.Kind, f.RetryAfter = kind, 0
	switch kind {
	case Quota:
		f.Cause = "out of quota: " + f.Cause
	case CutOff:
		f.Cause = "the conversation does not fit: " + f.Cause
	}
	return f
}

// KeyFailure leaves out the server's words, which may quote part of the key.
func KeyFailure(res *http.Response, variable string) *Failure {
	return StatusFailure(res, "the key is missing or was refused; check "+variable)
}

func retryAfter(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		const year = 365 * 24 * 60 * 60 // Keeps the conversion from overflowing.
		return time.Duration(min(seconds, year) * float64(time.Second))
	}
	if at, err := http.ParseTime(value); err == nil {
		return max(time.Until(at), 0)
	}
	return 0
}
