package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/api/plainjson"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
)

func parseVersion(text string) (int32, error) {
	n, err := strconv.ParseInt(strings.TrimPrefix(text, "v"), 10, 32)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("a version is like 3 or v3, unlike %q", text)
	}
	return int32(n), nil
}

func (a *app) agentsCommand() *cobra.Command {
	request := &registryv1.ListAgentsRequest{}
	cmd := &cobra.Command{
		Use:   "agents",
		Short: "List the server's agents, with what is live and what is out of date",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			request.Project = a.projectName()
			return a.withServer(
				cmd.Context(),
				func(ctx context.Context, api apiclient.API) error { return a.listAgents(ctx, api, request, "") },
			)
		},
	}
	cmd.Flags().StringVar(&request.Team, "team", "", "list only those of `TEAM`")
	return cmd
}

func (a *app) listAgents(ctx context.Context, api apiclient.API, request *registryv1.ListAgentsRequest, heading string) error {
	all, err := apiclient.Pages(ctx, api.ListAgents, request, 0)
	if err != nil {
		return err
	}
	return a.print(all, func() {
		if heading != "" {
			a.out.Line("%s", heading)
		}
		a.out.Agents(all.GetAgents())
	})
}

func (a *app) versionsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "versions NAME",
		Short: "List an agent's versions",
		Args:  named("one agent"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withServer(cmd.Context(), func(ctx context.Context, api apiclient.API) error {
				all, err := apiclient.Pages(
					ctx,
					api.ListVersions,
					&registryv1.ListVersionsRequest{Project: a.projectName(), Name: args[0]},
					0,
				)
				if err != nil {
					return err
				}
				if !a.json {
					a.out.Versions(all)
					return nil
				}
				object := plainjson.Of(all.GetAgent())
				object["versions"], object["live_version"] = plainjson.Of(all)["versions"],
					reportjson.LiveVersion(all.GetAgent().GetLiveVersion())
				delete(object, "latest")
				return report.WriteJSON(os.Stdout, object)
			})
		},
	}
}

func (a *app) diffCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "diff NAME FROM TO",
		Short: "Show what differs between two versions",
		Args:  cobra.ExactArgs(3),
		RunE: func(cmd *cobra.Command, args []string) error {
			from, fromErr := parseVersion(args[1])
			to, toErr := parseVersion(args[2])
			if err := errors.Join(fromErr, toErr); err != nil {
				return err
			}
			return a.withServer(cmd.Context(), func(ctx context.Context, api apiclient.API) error {
				response, err := api.DiffVersions(
					ctx,
					&registryv1.DiffVersionsRequest{Project: a.projectName(), Name: args[0], FromVersion: from, ToVersion: to},
				)
				if err != nil {
					return err
				}
				return a.print(response, func() { a.out.Differences(response.GetDifferences()) })
			})
		},
	}
}
