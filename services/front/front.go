// Package front serves every public surface on one port.
package front

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"google.golang.org/grpc"

	"github.com/shipyard-dev/shipyard/pkg/api/signin"
)

// Address is where the front listens, unless that is set.
const Address = "127.0.0.1:18280"

const (
	drainLimit = 10 * time.Second
	maxBody    = 64 << 20
)

// Config says where to listen. With a certificate and its key, only TLS is spoken.
type Config struct {
	Address           string
	CertFile, KeyFile string
	// NATSAddress is where the audit stream is offered, unless it is empty.
	NATSAddress string
}

// An AuditPort is where outside NATS clients read the audit stream.
type AuditPort struct {
	Address *net.TCPAddr
	// TLS is required unless it is nil.
	TLS *tls.Config
}

// A Front is a port that is held, and not yet served.
type Front struct {
	// URL reaches it from this machine.
	URL string
	// NATSURL and AuditPort are set if the audit stream is offered.
	NATSURL   string
	AuditPort *AuditPort
	// Exposed means that other machines can reach it without TLS.
	Exposed bool
	// Drain is how long the requests under way may take once serving ends.
	Drain    time.Duration
	Listener net.Listener
	// TLS is nil for plain HTTP.
	TLS *tls.Config
}

// Listen takes the port. An address with no host is on loopback.
func Listen(cfg Config) (*Front, error) {
	f, scheme, natsScheme := &Front{Drain: drainLimit}, "http", "nats"
	if cfg.CertFile != "" || cfg.KeyFile != "" {
		certificate, err := tls.LoadX509KeyPair(cfg.CertFile, cfg.KeyFile)
		if err != nil {
			return nil, fmt.Errorf("SHIPYARD_TLS_CERT and SHIPYARD_TLS_KEY must name a certificate and its key: %w", err)
		}
		f.TLS, scheme, natsScheme = &tls.Config{Certificates: []tls.Certificate{certificate}}, "https", "tls"
	}
	var err error
	if f.Listener, f.URL, err = f.listen(scheme, cfg.Address); err != nil || cfg.NATSAddress == "" {
		return f, err
	}
	// NATS takes its port itself, but would not say why it cannot.
	probe, natsURL, err := f.listen(natsScheme, cfg.NATSAddress)
	if err != nil {
		f.Close()
		return nil, fmt.Errorf("--nats-listen: %w", err)
	}
	f.NATSURL, f.AuditPort = natsURL, &AuditPort{Address: probe.Addr().(*net.TCPAddr), TLS: f.TLS.Clone()}
	return f, probe.Close()
}

func (f *Front) listen(scheme, wanted string) (listener net.Listener, url string, err error) {
	if strings.HasPrefix(wanted, ":") {
		wanted = "127.0.0.1" + wanted
	}
	if listener, err = net.Listen("tcp", wanted); err != nil {
		return nil, "", err
	}
	address := *listener.Addr().(*net.TCPAddr)
	if f.Exposed = f.Exposed || f.TLS == nil && !address.IP.IsLoopback(); address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	return listener, scheme + "://" + address.String(), nil
}

// Close gives the port up.
func (f *Front) Close() { _ = f.Listener.Close() }

// A Backend is what the public port leads to.
type Backend struct {
	// API takes gRPC calls, and Conn is how REST requests reach it.
	API  http.Handler
	Conn grpc.ClientConnInterface
	// Routes has the rest of HTTP, by the patterns of http.ServeMux.
	Routes map[string]http.Handler
	// SignIn has the provider that clients are told to get their tokens from.
	SignIn signin.Config
}

// Serve answers until ctx ends, and then gives the requests under way a little time. Every surface but
// gRPC is a client of the public API with its request's own token.
func (f *Front) Serve(ctx context.Context, backend Backend) error {
	api, err := rest(ctx, backend.Conn)
	if err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.Handle("/v1/", api)
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ready\n") })
	for pattern, handler := range backend.Routes {
		routes.Handle(pattern, handler)
	}
	advertised := backend.SignIn.Advertise(routes)
	return f.ServeHandler(ctx, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ProtoMajor == 2 && strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc") {
			backend.API.ServeHTTP(w, r)
			return
		}
		r.Body = http.MaxBytesReader(w, r.Body, maxBody)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		advertised.ServeHTTP(w, r)
	}))
}

// ServeHandler is Serve for any handler.
func (f *Front) ServeHandler(ctx context.Context, handler http.Handler) error {
	server := &http.Server{
		Handler:   handler,
		TLSConfig: f.TLS, Protocols: &http.Protocols{}, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute,
		ErrorLog: slog.NewLogLogger(slog.Default().Handler(), slog.LevelInfo),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(f.TLS == nil)
	failed := make(chan error, 1)
	go func() {
		if f.TLS != nil {
			failed <- server.ServeTLS(f.Listener, "", "")
		} else {
			failed <- server.Serve(f.Listener)
		}
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), f.Drain)
	defer cancel()
	if err := server.Shutdown(draining); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}
