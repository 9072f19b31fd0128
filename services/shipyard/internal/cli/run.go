package cli

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/api/plainjson"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
)

func (a *app) runCommand() *cobra.Command {
	var flags gateFlags
	var yes, onlyPlan bool
	request := &registryv1.RunServerRequest{DryRun: true}
	cmd := &cobra.Command{
		Use:   "run NAME",
		Short: "Gate a server, show the plan, and start its container in place of the last",
		Args:  named("one server"),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.withPassedGate(cmd, &flags, args[0], func(ctx context.Context, api apiclient.API, gateID string) error {
				request.GateId = gateID
				planned, err := api.RunServer(ctx, request)
				if err != nil {
					return err
				}
				shownOn := a.out
				if a.json {
					shownOn = a.err
				}
				shownOn.Plan(planned.GetPlan())
				if len(planned.GetPlan().GetBlockers()) > 0 || onlyPlan {
					return cmp.Or(a.print(planned, func() {}), exitForPlan(planned.GetPlan()))
				}
				if !yes {
					if err := a.confirm(ctx, "Run it?"); err != nil {
						return err
					}
				}
				request.DryRun, request.PlanDigest = false, planned.GetPlan().GetDigest()
				return a.run(ctx, api, request)
			})
		},
	}
	flags.add(cmd)
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&onlyPlan, "plan", false, "show the plan, and change nothing")
	cmd.Flags().StringVar(&request.Target, "target", "", "run on target `NAME` in place of the server's own")
	cmd.Flags().Int32Var(&request.Port, "port", 0, "publish on `PORT` in place of the server's own")
	cmd.Flags().
		StringVar(&request.Network, "network", "", "use the `bridge` or host network (default host only to reach loopback)")
	return cmd
}

func exitForPlan(plan *registryv1.RunPlan) error {
	switch {
	case !plan.GetTarget().GetAnswers():
		return &exit{code: exitInconclusive}
	case len(plan.GetBlockers()) > 0:
		return &exit{code: exitBlocked}
	}
	return nil
}

func (a *app) run(ctx context.Context, api apiclient.API, request *registryv1.RunServerRequest) error {
	given := strings.TrimSpace(os.Getenv("SHIPYARD_MCP_TOKEN"))
	token := cmp.Or(given, apiclient.NewServerToken())
	request.TokenSha256 = apiclient.HashServerToken(token)
	a.err.Status("Starting the container")
	response, err := api.RunServer(ctx, request)
	if a.err.Status(""); err != nil {
		return err
	}
	state := response.GetContainer().GetState()
	if given != "" || state == registryv1.ContainerState_CONTAINER_STATE_FAILED {
		token = ""
	}
	if a.json {
		object := plainjson.Of(response)
		object["token"] = token
		err = report.WriteJSON(os.Stdout, object)
	} else {
		a.out.Launched(response.GetContainer(), token)
	}
	if state != registryv1.ContainerState_CONTAINER_STATE_RUNNING {
		return &exit{exitBlocked, err}
	}
	return err
}
