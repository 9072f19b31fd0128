package client

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/shipyard-dev/shipyard/services/shipyard/internal/stack"
)

const maxMessage = 256 << 20

// URLFile holds the URL of a home's server while it runs.
func URLFile(home string) string { return filepath.Join(home, "url") }

// ErrNoServer means that none is named, and that the home has none running.
var ErrNoServer = errors.New("no server is running in this home; start one with shipyard up, or set SHIPYARD_URL")

func readLine(path string) string {
	content, _ := os.ReadFile(path) // A missing file is an empty setting.
	return strings.TrimSpace(string(content))
}

// AdminToken is the one that a home's server made for itself, or "".
func AdminToken(home string) string { return readLine(stack.AdminTokenFile(home)) }

// Address is SHIPYARD_URL, or else that of the home's own server, or "".
func Address() string {
	home, _ := stack.Home()
	address := cmp.Or(strings.TrimSuffix(os.Getenv("SHIPYARD_URL"), "/"), readLine(URLFile(home)))
	if address != "" && !strings.Contains(address, "://") {
		return "http://" + address
	}
	return address
}

// Token is the one for the server at Address. A sign-in's goes only to its own server, as does the home's admin token.
func Token() string {
	home, _ := stack.Home() // With no home there is no local server.
	token := cmp.Or(strings.TrimSpace(os.Getenv("SHIPYARD_TOKEN")), Login(home, Address()))
	if Address() == readLine(URLFile(home)) {
		token = cmp.Or(token, strings.TrimSpace(os.Getenv("SHIPYARD_ADMIN_TOKEN")), AdminToken(home))
	}
	return token
}

// Dial is Connect for a command that needs a token.
func Dial() (conn *grpc.ClientConn, address, token string, err error) {
	if conn, address, err = Connect(); err != nil {
		return nil, "", "", err
	}
	if token = Token(); token == "" {
		_ = conn.Close() // It has not been used.
		return nil, "", "", errors.New("set SHIPYARD_TOKEN to a token of the server at " + address + ", or run shipyard login")
	}
	return conn, address, token, nil
}

// Connect reaches the server at SHIPYARD_URL, or else the home's own.
func Connect() (conn *grpc.ClientConn, address string, err error) {
	if address = Address(); address == "" {
		return nil, "", ErrNoServer
	}
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
		return nil, "", errors.New("SHIPYARD_URL must be like https://shipyard.example.com")
	}
	transport, port := insecure.NewCredentials(), "80"
	if u.Scheme == "https" {
		transport, port = credentials.NewTLS(&tls.Config{}), "443"
		if authority := os.Getenv("SHIPYARD_TLS_CA"); authority != "" {
			if transport, err = credentials.NewClientTLSFromFile(authority, ""); err != nil {
				return nil, "", fmt.Errorf("SHIPYARD_TLS_CA: %w", err)
			}
		}
	}
	conn, err = grpc.NewClient(
		"passthrough:///"+net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port)),
		grpc.WithTransportCredentials(transport),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxMessage)),
	)
	return conn, address, err
}
