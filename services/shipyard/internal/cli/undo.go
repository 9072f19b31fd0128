package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
)

func (a *app) undoCommand() *cobra.Command {
	request := &registryv1.UndoRunsRequest{}
	var yes, planOnly bool
	cmd := a.remote(
		"undo [ID]",
		"Reverse the rows that a run wrote, or all runs of a version",
		cobra.MaximumNArgs(1),
		func(ctx context.Context, api apiclient.API, args []string) error {
			if request.Project = a.projectName(); len(args) > 0 && request.GetVersion() != 0 && request.GetAgent() == "" {
				request.Agent = args[0]
			} else if len(args) > 0 {
				request.RunId = args[0]
			}
			if request.GetVersion() != 0 && request.GetAgent() == "" {
				request.Agent = onlyAgent(ctx, api, request.GetProject())
			}
			plan, err := api.UndoRuns(ctx, request)
			if err != nil {
				return err
			}
			if !a.json {
				a.out.Undo(plan)
			}
			if planOnly || len(plan.GetObstacles()) > 0 || len(plan.GetCalls()) == 0 {
				return a.endUndo(plan)
			}
			if !yes {
				if err := a.confirm(ctx, "Undo it?"); err != nil {
					return err
				}
			}
			request.Commit, request.PlanDigest = true, plan.GetPlanDigest()
			result, err := api.UndoRuns(ctx, request)
			if err != nil {
				return err
			}
			if !a.json && !result.GetUndone() {
				a.out.Undo(&registryv1.UndoRunsResponse{Obstacles: result.GetObstacles()})
			}
			return a.endUndo(result)
		},
	)
	cmd.Flags().Int32Var(&request.Call, "call", 0, "only the run's call number `N`")
	cmd.Flags().Int32Var(&request.Version, "version", 0, "all runs of version `N` of --agent")
	cmd.Flags().StringVar(&request.Agent, "agent", "", "with --version, the agent or server `NAME`, if there are several")
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask")
	cmd.Flags().BoolVar(&planOnly, "dry-run", false, "only show the plan")
	cmd.MarkFlagsMutuallyExclusive("yes", "dry-run")
	return cmd
}

// onlyAgent is empty unless the project has exactly one. The server then asks for a name.
func onlyAgent(ctx context.Context, api apiclient.API, project string) string {
	response, _ := api.ListAgents(ctx, &registryv1.ListAgentsRequest{Project: project, PageSize: 2})
	if agents := response.GetAgents(); len(agents) == 1 {
		return agents[0].GetName()
	}
	return ""
}

func (a *app) endUndo(undo *registryv1.UndoRunsResponse) error {
	blocked := len(undo.GetObstacles()) > 0
	err := a.print(undo, func() {
		switch {
		case undo.GetUndone():
			a.out.Line("Undid %s.", report.Count(len(undo.GetCalls()), "call", "calls"))
		case len(undo.GetCalls()) == 0 && !blocked:
			a.out.Line("There are no rows to undo.")
		default:
			a.out.Line("Nothing was changed.")
		}
	})
	if blocked {
		return errors.Join(err, &exit{code: exitBlocked})
	}
	return err
}
