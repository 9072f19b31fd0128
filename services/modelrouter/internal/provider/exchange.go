package provider

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
)

const maxResponseBytes = 8 << 20

// A Response is a server's answer with its body read.
type Response struct {
	*http.Response
	Content []byte
	readErr error
}

type responseKey struct{}

// Exchange runs an SDK call that uses a Recording client, and returns the server's own bytes,
// whatever the status. SDKs read numbers as floats, hide headers, and set no limit on size.
func Exchange(ctx context.Context, call func(context.Context) error) (*Response, error) {
	res := &Response{}
	err := call(context.WithValue(ctx, responseKey{}, res))
	switch {
	case res.Response == nil:
		return nil, cmp.Or(err, io.ErrUnexpectedEOF)
	case res.StatusCode != http.StatusOK:
		return res, nil
	case res.readErr != nil:
		return nil, fmt.Errorf("the reply broke off: %w", res.readErr)
	case len(res.Content) > maxResponseBytes:
		return nil, Fail(CutOff, "the reply is larger than %d MiB", maxResponseBytes>>20)
	}
	return res, nil
}

// Recording returns a client for use inside Exchange. The SDK itself sees an empty success.
func Recording(client *http.Client) *http.Client {
	return &http.Client{Transport: recorder{client.Transport}}
}

type recorder struct{ next http.RoundTripper }

func (r recorder) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.GetBody != nil {
		// net/http sends the headers in a packet of their own unless it can see that the body is
		// in memory, so the SDK's wrapper comes off.
		body, err := req.GetBody()
		if err != nil {
			return nil, err
		}
		req = req.WithContext(req.Context())
		req.Body = body
	}
	res, err := r.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = res.Body.Close() }()
	if into, ok := req.Context().Value(responseKey{}).(*Response); ok {
		into.Response = res
		into.Content, into.readErr = io.ReadAll(io.LimitReader(res.Body, maxResponseBytes+1))
	}
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: http.NoBody, Request: req}, nil
}
