package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/client"
)

func (a *app) failuresCommand() *cobra.Command {
	var local bool
	with := func(ctx context.Context, do work) error {
		if local || client.Address() == "" {
			return a.withStack(ctx, 0, do)
		}
		return a.withServer(ctx, do)
	}
	cmd := &cobra.Command{
		Use: "failures [NAME]", Short: "List the critical failures that keep bundles from shipping",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return with(cmd.Context(), func(ctx context.Context, api apiclient.API) error {
				all, err := apiclient.Pages(
					ctx,
					api.ListFailures,
					&registryv1.ListFailuresRequest{Project: a.projectName(), Name: strings.Join(args, "")},
					0,
				)
				if a.err.Status(""); err != nil {
					return err
				}
				return a.print(all, func() { a.out.Failures(all.GetFailures()) })
			})
		},
	}
	cmd.PersistentFlags().BoolVar(&local, "local", false, "use this home's failures, even if there is a server")

	var reason string
	setAside := &cobra.Command{
		Use: "set-aside ID... --reason TEXT", Short: "Let a bundle ship in spite of a failure, until that happens again",
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, ids []string) error {
			return with(cmd.Context(), func(ctx context.Context, api apiclient.API) error {
				response, err := api.SetFailuresAside(ctx, &registryv1.SetFailuresAsideRequest{Ids: ids, Reason: reason})
				if a.err.Status(""); err != nil {
					return err
				}
				return a.print(response, func() { a.out.Failures(response.GetFailures()) })
			})
		},
	}
	setAside.Flags().StringVar(&reason, "reason", "", "say why, in `TEXT` that is kept and audited")
	cmd.AddCommand(setAside)
	return cmd
}
