package mesh

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// Forward passes a gRPC call on to its service, with its token. The server must let only public methods through.
func (m *Mesh) Forward(_ any, in grpc.ServerStream) error {
	method, _ := grpc.MethodFromServerStream(in)
	ctx, cancel := context.WithCancel(
		metadata.NewOutgoingContext(
			in.Context(),
			metadata.MD{"authorization": metadata.ValueFromIncomingContext(in.Context(), "authorization")},
		),
	)
	defer cancel()
	out, err := m.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, method)
	if err != nil {
		return err
	}
	go func() {
		// A failure to send is told by the other direction, and one to receive has ended the call.
		if errors.Is(relay(in.RecvMsg, out.SendMsg), io.EOF) {
			_ = out.CloseSend()
		}
	}()
	if err := relay(out.RecvMsg, in.SendMsg); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// relay needs no types, because an Empty keeps the fields that it does not know.
func relay(receive, send func(any) error) (err error) {
	for err == nil {
		message := &emptypb.Empty{}
		if err = receive(message); err == nil {
			err = send(message)
		}
	}
	return err
}

// Proxy passes HTTP requests on to a service. Those of one token go to one replica, which has its MCP sessions.
func (m *Mesh) Proxy(service string) http.Handler {
	transport := &http.Transport{
		TLSClientConfig: m.TLS.Clone(), ForceAttemptHTTP2: true,
		DialContext: (&net.Dialer{Timeout: announceLimit}).DialContext, TLSHandshakeTimeout: announceLimit,
		HTTP2: &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingLimit}, DisableCompression: true,
	}
	return &httputil.ReverseProxy{
		Rewrite: (*httputil.ProxyRequest).SetXForwarded,
		Transport: roundTripper(func(r *http.Request) (response *http.Response, err error) {
			if r.Body != nil {
				r.Body = io.NopCloser(r.Body) // A dial that fails would close it for the next replica.
			}
			err = m.await(
				r.Context(),
				service,
				r.Header.Get("Authorization"),
				m.turnOf(service),
				func(replica *registryv1.Replica) (err error) {
					r.URL.Scheme, r.URL.Host = "https", replica.GetAddress()
					response, err = transport.RoundTrip(r) //nolint:bodyclose // The proxy closes it.
					if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
						return errLater
					}
					return err
				},
			)
			return response, err
		}),
		ErrorHandler: func(w http.ResponseWriter, r *http.Request, err error) {
			if r.Context().Err() == nil {
				slog.WarnContext(r.Context(), "a request could not be passed on", "to", service, "error", status.Convert(err).Message())
			}
			w.Header().Set("Retry-After", "1")
			http.Error(w, "The "+service+" cannot be reached.", http.StatusServiceUnavailable)
		},
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
