package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
	"github.com/shipyard-dev/shipyard/services/front"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/mesh"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/observe"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/stack"
)

func (a *app) serveCommand() *cobra.Command {
	var address, operations string
	cmd := &cobra.Command{
		Use:       "serve SERVICE",
		Short:     "Run one replica of one service",
		Long:      "Run one replica of one service: " + strings.Join(mesh.Services, ", ") + ".",
		Args:      named("one service"),
		ValidArgs: mesh.Services,
		RunE: func(cmd *cobra.Command, args []string) error {
			name := args[0]
			if !slices.Contains(mesh.Services, name) {
				return fmt.Errorf("unknown service %q%s", name, suggest.Hint(name, mesh.Services))
			}
			observe.Log(slog.LevelInfo, "json", slog.String("service", name))
			cfg, err := stack.ConfigFromEnv()
			cfg, serviceErr := cfg.ForService(name)
			if err := errors.Join(err, serviceErr); err != nil {
				return err
			}
			listen := front.Config{Address: cmp.Or(address, "127.0.0.1:0")}
			switch name {
			case mesh.Front:
				listen = front.Config{
					Address:  cmp.Or(address, front.Address),
					CertFile: os.Getenv("SHIPYARD_TLS_CERT"),
					KeyFile:  os.Getenv("SHIPYARD_TLS_KEY"),
				}
			case mesh.Registry:
				listen.Address = cmp.Or(address, stack.RegistryAddress)
			}
			if err := a.serve(cmd.Context(), cfg, name, listen, operations); err != nil {
				slog.Error("stopped", "error", err)
				return &exit{code: exitInconclusive}
			}
			slog.Info("stopped")
			return nil
		},
	}
	cmd.Flags().StringVar(&address, "listen", os.Getenv("SHIPYARD_LISTEN"), "take calls on `ADDR`")
	cmd.Flags().
		StringVar(&operations, "ops-listen", os.Getenv("SHIPYARD_OPS_LISTEN"), "answer /healthz, /readyz and /metrics on `ADDR`")
	return cmd
}

func (a *app) serve(signalled context.Context, cfg stack.Config, name string, listen front.Config, operations string) error {
	port, err := front.Listen(listen)
	if err != nil {
		return err
	}
	defer port.Close()
	life, end := context.WithCancel(context.WithoutCancel(signalled))
	defer end()
	s, err := stack.Join(life, cfg, name, port.Listener.Addr())
	if err != nil {
		return err
	}
	defer s.Stop()
	addresses := map[string]string{"address": port.Listener.Addr().String()}
	if operations != "" {
		ops, err := front.Listen(front.Config{Address: operations})
		if err != nil {
			return fmt.Errorf("--ops-listen: %w", err)
		}
		addresses["ops_url"] = ops.URL
		go func() { _ = ops.ServeHandler(life, s.Operations()) }() // If it fails, so do the supervisor's probes.
	}
	slog.Info("listening", "address", addresses["address"], "ops_url", addresses["ops_url"])
	if a.json {
		_ = report.WriteJSON(os.Stdout, addresses) // They are in the log too.
	}

	serving, stop := context.WithCancel(s.Context)
	defer stop()
	context.AfterFunc(signalled, func() {
		slog.Info("draining")
		s.Leave()
		stop()
	})
	switch port.Drain = cfg.Cluster.Drain; {
	case name == mesh.Front:
		s.Ready()
		err = s.ServeFront(serving, port)
	case stack.IsSurface(name):
		err = s.ServeSurface(serving, port, name)
	default:
		// A signal cuts the start short. Once it is serving, the work under way is finished first.
		starting := context.AfterFunc(signalled, end)
		if err = s.Serve(name, port.Listener); !starting() {
			return nil
		}
		if err == nil {
			slog.Info("ready")
			<-serving.Done()
			s.Drain()
		}
	}
	return errors.Join(err, context.Cause(s.Context))
}
