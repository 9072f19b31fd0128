package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/client"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/stack"
)

const doctorLimit = 30 * time.Second

type finding struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
}

func found(name, detail string, err error) finding {
	if err != nil {
		detail = strings.ReplaceAll(status.Convert(err).Message(), "\n", "; ")
	}
	return finding{name, err == nil, detail}
}

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine's set-up, and each service of the server",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, cancel := context.WithTimeout(cmd.Context(), doctorLimit)
			defer cancel()
			findings := append(examineMachine(ctx), examineServer(ctx)...)
			healthy := !slices.ContainsFunc(findings, func(f finding) bool { return !f.OK })
			if a.json {
				_ = report.WriteJSON(os.Stdout, map[string]any{"ok": healthy, "checks": findings}) // The exit code says it too.
			} else {
				for _, f := range findings {
					a.out.Line("%-5s %-14s %s", map[bool]string{true: "ok", false: "FAIL"}[f.OK], f.Name, f.Detail)
				}
			}
			if !healthy {
				return &exit{code: exitBlocked}
			}
			return nil
		},
	}
}

func examineMachine(ctx context.Context) []finding {
	cfg, err := stack.ConfigFromEnv()
	findings := []finding{found("settings", "every variable is valid", err)}
	trusted, err := cfg.Keys.Trust()
	findings = append(findings, found("keys", report.Count(len(trusted), "signing key is", "signing keys are")+" trusted", err))
	if os.Getenv("SHIPYARD_URL") != "" {
		return findings
	}
	var probe *os.File
	if err = os.MkdirAll(cfg.Home, 0o700); err == nil {
		if probe, err = os.CreateTemp(cfg.Home, ".doctor-"); err == nil {
			err = errors.Join(probe.Close(), os.Remove(probe.Name()))
		}
	}
	postgres, postgresErr := localpg.Installed(ctx, localpg.Config{Home: cfg.Home})
	return append(
		findings,
		found("home", cfg.Home, err),
		found("local Postgres", cmp.Or(postgres, "none is installed; the first gate downloads one"), postgresErr),
	)
}

func examineServer(ctx context.Context) []finding {
	conn, address, token, err := client.Dial()
	if errors.Is(err, client.ErrNoServer) {
		return []finding{found("server", "none is running or named, and gate needs none", nil)}
	}
	var state *registryv1.ListServicesResponse
	if err == nil {
		defer conn.Close()
		state, err = apiclient.New(conn, token).ListServices(ctx, &registryv1.ListServicesRequest{})
	}
	findings := []finding{found("server", address, err)}
	for _, service := range state.GetServices() {
		findings = append(findings, finding{service.GetName(), service.GetReady() > 0, describeReplicas(service.GetReplicas())})
	}
	for _, d := range state.GetDependencies() {
		findings = append(findings, finding{d.GetName(), d.GetOk(), d.GetDetail()})
	}
	return findings
}

func describeReplicas(replicas []*registryv1.Replica) string {
	counts := map[string]int{}
	for _, replica := range replicas {
		counts[strings.ToLower(strings.TrimPrefix(replica.GetState().String(), "REPLICA_STATE_"))+" at "+replica.GetVersion()]++
	}
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprint(counts[kind], " ", kind))
	}
	return cmp.Or(strings.Join(parts, ", "), "no replica has been heard from")
}
