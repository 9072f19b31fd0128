package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

func (a *app) statusCommand() *cobra.Command {
	return a.placed(
		"status [NAME]",
		"Show each server's container, and what has changed since it was gated",
		cobra.MaximumNArgs(1),
		func(ctx context.Context, api apiclient.API, place *registryv1.Place, name string) error {
			response, err := api.ListServers(ctx, &registryv1.ListServersRequest{Place: place, Name: name})
			if err != nil {
				return err
			}
			err = a.print(response, func() { a.out.Containers(response.GetServers()...) })
			for _, server := range response.GetServers() {
				if server.GetState() == registryv1.ContainerState_CONTAINER_STATE_UNKNOWN {
					return &exit{exitInconclusive, err}
				}
			}
			return err
		},
	)
}

func (a *app) logsCommand() *cobra.Command {
	var lines int32
	cmd := a.placed("logs NAME", "Print the last lines of a server's container", named("one server"),
		func(ctx context.Context, api apiclient.API, place *registryv1.Place, name string) error {
			response, err := api.GetLogs(ctx, &registryv1.GetLogsRequest{Place: place, Name: name, Lines: lines})
			if err != nil {
				return err
			}
			return a.print(response, func() {
				for _, line := range response.GetLines() {
					a.out.Line("%s", line)
				}
			})
		})
	cmd.Flags().Int32Var(&lines, "tail", 200, "print the last `N` lines")
	return cmd
}

func (a *app) stopCommand() *cobra.Command {
	return a.placed("stop NAME", "Stop a server's container, and keep its logs", named("one server"),
		func(ctx context.Context, api apiclient.API, place *registryv1.Place, name string) error {
			response, err := api.StopServer(ctx, &registryv1.StopServerRequest{Place: place, Name: name})
			if err != nil {
				return err
			}
			return a.print(response, func() { a.out.Containers(response.GetContainer()) })
		})
}

func (a *app) startCommand() *cobra.Command {
	return a.placed("start NAME", "Start a server's stopped container again, with the same token", named("one server"),
		func(ctx context.Context, api apiclient.API, place *registryv1.Place, name string) error {
			response, err := api.StartServer(ctx, &registryv1.StartServerRequest{Place: place, Name: name})
			if err != nil {
				return err
			}
			err = a.print(response, func() { a.out.Containers(response.GetContainer()) })
			if response.GetContainer().GetState() != registryv1.ContainerState_CONTAINER_STATE_RUNNING {
				return &exit{exitBlocked, err}
			}
			return err
		})
}

func (a *app) deleteCommand() *cobra.Command {
	var yes bool
	cmd := a.placed(
		"delete NAME",
		"Remove a server's containers and images, and the server if it was made through the API",
		named("one server"),
		func(ctx context.Context, api apiclient.API, place *registryv1.Place, name string) error {
			request := &registryv1.DeleteServerRequest{Place: place, Name: name, DryRun: true}
			response, err := api.DeleteServer(ctx, request)
			if err != nil {
				return err
			}
			for _, step := range response.GetSteps() {
				a.err.Line("This will %s.", step)
			}
			if !yes {
				err = a.confirm(ctx, "Delete it?")
			}
			if request.DryRun, request.PlanDigest = false, response.GetPlanDigest(); err == nil {
				response, err = api.DeleteServer(ctx, request)
			}
			if err != nil {
				return err
			}
			return a.print(response, func() { a.out.Line("Deleted.") })
		},
	)
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	return cmd
}

func (a *app) targetsCommand() *cobra.Command {
	return a.placed("targets", "List the project's Docker engines, and whether each answers", cobra.NoArgs,
		func(ctx context.Context, api apiclient.API, place *registryv1.Place, _ string) error {
			response, err := api.ListTargets(ctx, &registryv1.ListTargetsRequest{Place: place})
			if err != nil {
				return err
			}
			return a.print(response, func() { a.out.Targets(response.GetTargets()) })
		})
}
