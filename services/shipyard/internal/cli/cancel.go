package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
)

func (a *app) cancelCommand() *cobra.Command {
	return a.remote(
		"cancel NAME",
		"Stop the gates of an agent's or a server's deploys",
		named("one agent or server"),
		func(ctx context.Context, api apiclient.API, args []string) error {
			versions, err := api.ListVersions(
				ctx,
				&registryv1.ListVersionsRequest{Project: a.projectName(), Name: args[0], PageSize: 1000},
			)
			var cancelled []int32
			for _, v := range versions.GetVersions() {
				if v.GetState() != registryv1.VersionState_VERSION_STATE_GATING {
					continue
				}
				if _, err := api.CancelGate(ctx, &registryv1.CancelGateRequest{GateId: v.GetGateId()}); err == nil {
					cancelled = append(cancelled, v.GetNumber())
				} else if status.Code(err) != codes.FailedPrecondition {
					return err
				}
			}
			switch {
			case err != nil:
				return err
			case len(cancelled) == 0:
				return status.Errorf(codes.FailedPrecondition, "no version of %s is being gated", args[0])
			case a.json:
				return report.WriteJSON(os.Stdout, map[string]any{"cancelled_versions": cancelled})
			}
			for _, number := range cancelled {
				a.out.Line("Cancelled the gate of %s v%d, which can never be live.", args[0], number)
			}
			return nil
		},
	)
}
