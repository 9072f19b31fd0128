package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/front"
	"github.com/shipyard-dev/shipyard/services/runner"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/client"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/source"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/stack"
)

func (a *app) upCommand() *cobra.Command {
	listen := front.Config{CertFile: os.Getenv("SHIPYARD_TLS_CERT"), KeyFile: os.Getenv("SHIPYARD_TLS_KEY")}
	var grants []string
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run the platform, with gRPC, REST, MCP and the dashboard on one port",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := stack.ConfigFromEnv()
			more, grantsErr := runner.ParseGrants(strings.Join(grants, ";"))
			if err := errors.Join(err, grantsErr, cfg.ReadCompany()); err != nil {
				return err
			}
			if _, err := cfg.Keys.Trust(); err != nil {
				return err
			}
			cfg.Lasting, cfg.Grants, cfg.Progress = true, append(cfg.Grants, more...),
				func(step string) { a.err.Line("%s", step) }
			port, err := front.Listen(listen)
			if err != nil {
				return &exit{exitInconclusive, err}
			}
			defer port.Close()
			cfg.AuditPort = port.AuditPort
			return classify(a.up(cmd.Context(), cfg, port))
		},
	}
	cmd.Flags().StringVar(&listen.Address, "listen", cmp.Or(os.Getenv("SHIPYARD_LISTEN"), front.Address), "listen on `ADDR`")
	cmd.Flags().StringVar(&listen.NATSAddress, "nats-listen", "", "offer the audit stream to NATS clients on `ADDR`")
	cmd.Flags().StringArrayVar(&grants, "grant", nil, "let a project read variables, as `PROJECT=VAR,VAR`; may be repeated")
	return cmd
}

func (a *app) up(signalled context.Context, cfg stack.Config, port *front.Front) error {
	// A signal cuts the start short. Once it is serving, the services outlast the requests under way.
	life, end := context.WithCancel(context.WithoutCancel(signalled))
	defer end()
	starting := context.AfterFunc(signalled, end)
	services, err := stack.Start(life, cfg)
	if starting(); err != nil {
		return err
	}
	defer services.Stop()
	if err := os.WriteFile(client.URLFile(cfg.Home), []byte(port.URL+"\n"), 0o600); err != nil {
		return err
	}
	defer os.Remove(client.URLFile(cfg.Home))
	admin := apiclient.New(services.Conn, cmp.Or(cfg.AdminToken, client.AdminToken(cfg.Home)))
	a.pushIfNew(signalled, admin)
	defer a.autoRun(signalled, admin, services.Registry)()
	if err := a.announce(signalled, admin, cfg, port); err != nil {
		return err
	}
	serving, stop := context.WithCancel(services.Context)
	defer stop()
	context.AfterFunc(signalled, stop)
	return errors.Join(services.ServeFront(serving, port), context.Cause(services.Context))
}

// pushIfNew gives a new server the project that it was started in, so that its APIs have a library to offer.
func (a *app) pushIfNew(ctx context.Context, api apiclient.API) {
	name := source.Name(a.dir)
	known, err := api.ListProjects(ctx, &registryv1.ListProjectsRequest{})
	if name == "" || err != nil || slices.Contains(known.GetProjects(), name) {
		return
	}
	project, err := a.collect(ctx, a.dir)
	if err == nil {
		var problems []*gatev1.Problem
		if problems, err = push(ctx, api, project); len(problems) > 0 {
			err = errors.New("it has problems, which shipyard validate shows")
		}
	}
	if err != nil {
		a.err.Line("Project %s was not pushed: %s", name, err)
	}
}

func (a *app) announce(ctx context.Context, admin apiclient.API, cfg stack.Config, port *front.Front) error {
	link, _, _ := signInLink(ctx, admin, port.URL) // There is none if this machine has no admin's token.
	if port.Exposed {
		a.err.Line(
			"Other machines can reach this port without TLS, so tokens travel in the clear. Set SHIPYARD_TLS_CERT and SHIPYARD_TLS_KEY.",
		)
	}
	if a.json {
		return report.WriteJSON(os.Stdout, map[string]string{"url": port.URL, "nats_url": port.NATSURL, "signin_url": link})
	}
	a.out.Line("Shipyard is up at %s, with gRPC, REST at /v1 and MCP at /mcp.", port.URL)
	a.out.Line("Sign in to the dashboard, once: %s", cmp.Or(link, "run shipyard signin"))
	if port.NATSURL != "" {
		a.out.Line("Its audit stream is at %s.", port.NATSURL)
	}
	if cfg.AdminToken == "" && client.AdminToken(cfg.Home) != "" {
		a.out.Line("Its admin token is in %s, where commands on this machine find it.", stack.AdminTokenFile(cfg.Home))
	}
	return nil
}
