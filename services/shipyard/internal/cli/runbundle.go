package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/services/front"
	"github.com/shipyard-dev/shipyard/services/modelrouter"
	"github.com/shipyard-dev/shipyard/services/runner/standalone"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/stack"
)

// A bundleRun is one run-bundle command.
type bundleRun struct {
	*app
	standalone.Config
	folder, address, spendFolder string

	door standalone.Door
	port *front.Front
	// served has the outcome of the port, once it has drained.
	served chan error
}

func (a *app) runBundleCommand() *cobra.Command {
	var address string
	var stdio bool
	cmd := &cobra.Command{
		Use:   "run-bundle DIR",
		Short: "Check a bundle and serve it over MCP, with no platform",
		Args:  named("one bundle's folder"),
		RunE: func(cmd *cobra.Command, args []string) error {
			a.json = a.json && !stdio // Standard output is the protocol's.
			cfg, err := standalone.ConfigFromEnv(os.Getenv)
			if err != nil {
				return err
			}
			r := &bundleRun{app: a, Config: cfg, folder: args[0], address: address}
			r.Stdio, r.Router = stdio, r.router
			if r.AuditLog != "" && r.inBundle(r.AuditLog) {
				return errors.New("SHIPYARD_AUDIT_LOG is in the bundle's folder, where nothing may be written")
			}
			if err := r.placeState(); err != nil {
				return err
			}
			if err := r.run(cmd.Context()); cmd.Context().Err() == nil {
				return err
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&address, "listen", "", "serve Streamable HTTP on `ADDR` (default the bundle's port, on loopback)")
	cmd.Flags().BoolVar(&stdio, "stdio", false, "serve on standard input and output")
	return cmd
}

func (r *bundleRun) run(ctx context.Context) (err error) {
	ctx, stop := context.WithCancel(ctx)
	defer func() {
		if stop(); r.served != nil {
			err = cmp.Or(err, classify(<-r.served))
		}
	}()
	if err := r.listen(ctx, stop); err != nil {
		return err
	}
	b, verdict, err := verifyBundle(ctx, r.folder)
	if err == nil && b.ExternalAgent() != nil {
		err = errExternal(b.Server.Name)
	}
	if err == nil {
		err = r.chooseTransports(b.Server)
	}
	if err == nil {
		err = r.listen(ctx, stop)
	}
	if err != nil {
		return err
	}
	server, err := standalone.Start(ctx, r.Config, b, verdict)
	if _, isSetting := errors.AsType[standalone.SettingError](err); isSetting {
		return err
	} else if err != nil {
		return &exit{exitBlocked, err}
	}
	defer server.Close()
	defer stop()
	if r.port != nil {
		r.door.Open(ctx, server, r.port.URL)
		if err := r.announce(b.Server); err != nil {
			return err
		}
	}
	ended := make(chan error, 1)
	if r.Stdio {
		go func() { ended <- server.MCP.Run(context.WithoutCancel(ctx), &mcp.StdioTransport{}) }()
	}
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return nil
	}
}

func (r *bundleRun) chooseTransports(server bundle.Server) error {
	switch {
	case r.Stdio && server.Transport == "http":
		return errors.New("the bundle's transport is http, so it cannot be served with --stdio")
	case r.address != "" && server.Transport == "stdio" && r.ApproverHash == nil:
		return errors.New("the bundle's transport is stdio, so it cannot be served with --listen, except to its approver")
	case server.Transport == "stdio":
		r.Stdio, r.json = true, false
	case r.address == "" && !r.Stdio:
		r.address = fmt.Sprintf("127.0.0.1:%d", server.Port)
	}
	return nil
}

// listen serves the port as soon as its address is known, and only once.
func (r *bundleRun) listen(ctx context.Context, stop func()) error {
	if r.address == "" || r.port != nil {
		return nil
	}
	if r.TokenHash == nil && r.SignIn.Issuer == "" && (r.ApproverHash == nil || !r.Stdio) {
		return errors.New("HTTP needs a token for clients to send: set SHIPYARD_MCP_TOKEN, or its hash as SHIPYARD_MCP_TOKEN_SHA256")
	}
	port, err := front.Listen(
		front.Config{Address: r.address, CertFile: os.Getenv("SHIPYARD_TLS_CERT"), KeyFile: os.Getenv("SHIPYARD_TLS_KEY")},
	)
	if err != nil {
		return err
	}
	r.port, r.served = port, make(chan error, 1)
	go func() {
		r.served <- port.ServeHandler(ctx, &r.door)
		stop()
	}()
	return nil
}

func (r *bundleRun) announce(server bundle.Server) error {
	if r.port.Exposed {
		r.err.Line(
			"Other machines can reach this port without TLS, so the token travels in the clear. Set SHIPYARD_TLS_CERT and SHIPYARD_TLS_KEY.",
		)
	}
	if r.json {
		return report.WriteJSON(os.Stdout, map[string]string{"url": r.port.URL, "mcp_url": r.port.URL + "/mcp"})
	}
	r.err.Line("%s %s is served at %s/mcp", server.Name, server.Version, r.port.URL)
	return nil
}

// placeState uses the home unless SHIPYARD_STATE says otherwise. A bundle that needs neither starts without.
func (r *bundleRun) placeState() error {
	if r.State != "" {
		if r.spendFolder = r.State; !r.SharesState() && r.inBundle(r.State) {
			return errors.New("SHIPYARD_STATE is in the bundle's folder, where nothing may be written")
		}
	} else if home, err := stack.Home(); err == nil && !r.inBundle(home) {
		r.State, r.spendFolder = filepath.Join(home, "served"), home
	}
	return nil
}

// router keeps its spend with the rest of the state.
func (r *bundleRun) router() (standalone.Router, error) {
	cfg, err := modelrouter.ConfigFromEnv(os.Getenv)
	if r.SharesState() {
		cfg.PostgresURL = r.State
	} else {
		cfg.Home = r.spendFolder
	}
	return modelrouter.New(cfg), err
}

func (r *bundleRun) inBundle(path string) bool {
	var resolve func(string) string
	resolve = func(path string) string {
		path, _ = filepath.Abs(path)
		if target, err := filepath.EvalSymlinks(path); err == nil {
			return strings.TrimSuffix(target, "/") + "/"
		}
		// The nearest folder that exists says where the rest would be made.
		return resolve(filepath.Dir(path)) + filepath.Base(path) + "/"
	}
	return strings.HasPrefix(resolve(path), resolve(r.folder))
}
