package outbound

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestAllows(t *testing.T) {
	hosts := []string{"API.test", "*.cdn.test", "pay.test:443", "[::1]:81"}
	for address, want := range map[string]bool{
		"https://api.TEST:8443/": true, "https://a.b.cdn.test": true, "https://pay.test": true, "http://[::1]:81": true,
		"https://cdn.test": false, "https://xcdn.test": false, "http://pay.test": false, "https://api.test.other.test": false,
		"https://api.test@other.test": false, "ftp://api.test": false,
	} {
		if u, err := url.Parse(address); err != nil || Allows(hosts, u) != want {
			t.Errorf("%s: allowed is not %v (%v)", address, want, err)
		}
	}
}

func TestSend(t *testing.T) {
	var hits atomic.Int32
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hits.Add(1)
		_, _ = io.Copy(io.Discard, r.Body)
		switch r.URL.Path {
		case "/move":
			http.Redirect(w, r, r.URL.Query().Get("to"), http.StatusTemporaryRedirect)
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		case "/drop":
			panic(http.ErrAbortHandler)
		case "/hang":
			<-r.Context().Done()
		case "/large":
			_, _ = w.Write(make([]byte, MaxResponse+1))
		default:
			_, _ = io.WriteString(w, "saw "+r.Header.Get("Idempotency-Key")+r.Header.Get("Authorization")+r.Referer())
		}
	})
	own, other := httptest.NewServer(handler), httptest.NewServer(handler)
	defer own.Close()
	defer other.Close()
	t.Setenv("HTTP_PROXY", other.URL)
	if transport.Proxy != nil {
		t.Error("the transport takes a proxy")
	}
	both, away := []string{strings.TrimPrefix(own.URL, "http://"), strings.TrimPrefix(other.URL, "http://")},
		"/move?to="+other.URL
	for name, tc := range map[string]struct {
		path, body string
		hosts      []string
		want       string
		err        error
		hits       int32
	}{
		"the same host keeps headers":    {path: "/move?to=/", body: "x", want: "saw 12", hits: 2},
		"another host gets none":         {path: away, hosts: both, want: "saw ", hits: 2},
		"another host gets no body":      {path: away, body: "x", hosts: both, err: ErrOutcomeUnknown, hits: 1},
		"a redirect off the list":        {path: away, hosts: both[:1], err: ErrNotAllowed, hits: 1},
		"a redirect with no list":        {path: away, err: ErrNotAllowed, hits: 1},
		"a request off the list":         {hosts: both[1:], err: ErrNotAllowed},
		"a loop":                         {path: "/loop", err: ErrNotAllowed, hits: 1 + mostRedirects},
		"a dropped request is sent once": {path: "/drop", body: "x", err: ErrOutcomeUnknown, hits: 1},
		"a timeout":                      {path: "/hang", body: "x", err: ErrOutcomeUnknown, hits: 1},
		"a large response":               {path: "/large", err: errTooLarge, hits: 1},
	} {
		t.Run(name, func(t *testing.T) {
			// This would leave a connection to be reused.
			if _, err := Send(t.Context(), Request{URL: own.URL}, nil); err != nil {
				t.Fatal(err)
			}
			hits.Store(0)
			ctx, cancel := context.WithCancel(t.Context())
			if tc.path == "/hang" {
				cancel()
				ctx, cancel = context.WithTimeout(t.Context(), time.Second)
			}
			defer cancel()
			request := Request{
				Method:  http.MethodGet,
				URL:     own.URL + tc.path,
				Body:    tc.body,
				Headers: map[string]string{"Idempotency-Key": "1", "Authorization": "2"},
			}
			if tc.body != "" {
				request.Method = http.MethodPost
			}
			if response, err := Send(ctx, request, tc.hosts); !errors.Is(err, tc.err) || response.Body != tc.want ||
				hits.Load() != tc.hits {
				t.Errorf("got %q, %v after %d requests; want %q, %v after %d", response.Body, err, hits.Load(), tc.want, tc.err, tc.hits)
			}
		})
	}
}

func TestAFailedHandshakeSendsNothing(t *testing.T) {
	server := httptest.NewTLSServer(
		http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("an untrusted server got the request") }),
	)
	defer server.Close()
	if _, err := Send(t.Context(), Request{Method: http.MethodPost, URL: server.URL}, nil); !errors.Is(err, ErrNotSent) {
		t.Errorf("got %v", err)
	}
}
