package cli

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// versionArgs takes a name, and a version after it or in the flag.
func versionArgs(flag *int32) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) (err error) {
		if len(args) == 2 {
			*flag, err = parseVersion(args[1])
			args = args[:1]
		}
		return errors.Join(err, named("one agent")(cmd, args))
	}
}

func (a *app) promoteCommand() *cobra.Command {
	request := &registryv1.PromoteRequest{IdempotencyKey: rand.Text()}
	var dir string
	cmd := &cobra.Command{
		Use:   "promote NAME [VERSION]",
		Short: "Make a held version live, or a bundle that CI gated and signed",
		Args:  versionArgs(&request.Version),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if request.Name, request.Project = args[0], a.projectName(); cmd.Flags().Changed("bundle") {
				if request.GetVersion() != 0 {
					return errors.New("give a version or --bundle, not both")
				}
				if request.Bundle, err = readBundle(dir); err != nil {
					return err
				}
			}
			return a.withServer(cmd.Context(), func(ctx context.Context, api apiclient.API) error {
				response, err := api.Promote(ctx, request)
				if err != nil {
					return err
				}
				return a.showLive(response.GetVersion())
			})
		},
	}
	cmd.Flags().Int32Var(&request.Version, "version", 0, "promote version `N` (default the newest that is held)")
	cmd.Flags().StringVar(&dir, "bundle", "", "promote the exported bundle in `DIR`")
	return cmd
}

func (a *app) rollbackCommand() *cobra.Command {
	request := &registryv1.RollbackRequest{IdempotencyKey: rand.Text()}
	cmd := &cobra.Command{
		Use:   "rollback NAME [VERSION]",
		Short: "Make an earlier version live again",
		Args:  versionArgs(&request.Version),
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Name, request.Project = args[0], a.projectName()
			return a.withServer(cmd.Context(), func(ctx context.Context, api apiclient.API) error {
				response, err := api.Rollback(ctx, request)
				if err != nil {
					return err
				}
				return a.showLive(response.GetVersion())
			})
		},
	}
	cmd.Flags().Int32Var(&request.Version, "to", 0, "go back to version `N` (default the one that was live before)")
	return cmd
}

func (a *app) showLive(version *registryv1.Version) error {
	now := &registryv1.GetVersionResponse{Version: version, LiveVersion: version.GetNumber()}
	return a.print(now, func() { a.out.Standing(now) })
}
