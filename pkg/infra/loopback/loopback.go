// Package loopback lets a server in a container reach what its bundle or its variables place on
// loopback. Only the connection is redirected, so a Host header, a certificate's name and allow_hosts
// all stay as they were gated.
package loopback

import (
	"cmp"
	"context"
	"net"
	"os"
	"strings"
)

// Is reports whether dialling a host reaches this machine.
func Is(host string) bool {
	ip := net.ParseIP(host)
	return strings.EqualFold(host, "localhost") || ip.IsLoopback() || ip.IsUnspecified()
}

type dial = func(ctx context.Context, network, address string) (net.Conn, error)

// Redirect makes a dialler go to SHIPYARD_LOOPBACK_HOST, if that is set, in place of loopback.
func Redirect(next dial) dial {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if host, port, err := net.SplitHostPort(address); err == nil && Is(host) {
			address = net.JoinHostPort(cmp.Or(os.Getenv("SHIPYARD_LOOPBACK_HOST"), host), port)
		}
		return next(ctx, network, address)
	}
}
