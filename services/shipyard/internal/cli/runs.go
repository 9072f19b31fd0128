package cli

import (
	"context"
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
)

func (a *app) runsCommand() *cobra.Command {
	request, caller := &registryv1.ListRunsRequest{}, callerFlag{}
	var limit int
	cmd := a.listing("runs", "List live conversations, newest first", func(ctx context.Context, api apiclient.API) error {
		request.Project, request.CallerJson = a.projectName(), caller.String()
		all, err := apiclient.Pages(ctx, api.ListRuns, request, limit)
		if err != nil {
			return err
		}
		return a.print(all, func() { a.out.Runs(all) })
	}, func(cmd *cobra.Command) {
		cmd.Flags().StringVar(&request.Agent, "agent", "", "only those of agent `NAME`")
		cmd.Flags().StringVar(&request.Team, "team", "", "only those of `TEAM`")
		cmd.Flags().Int32Var(&request.Version, "version", 0, "only those of version `N`")
		cmd.Flags().
			StringVar(&request.Outcome, "outcome", "", "only those that are running, answered, awaiting_approval, blocked or failed")
		cmd.Flags().IntVar(&limit, "limit", 50, "list at most `N`, or all for 0")
		caller.add(cmd, "only those of a caller")
	})
	erase := a.remote(
		"erase",
		"Delete every run and call of one caller",
		cobra.NoArgs,
		func(ctx context.Context, api apiclient.API, _ []string) error {
			response, err := api.EraseCaller(ctx, &registryv1.EraseCallerRequest{Project: a.projectName(), CallerJson: caller.String()})
			if err != nil {
				return err
			}
			return a.print(response, func() { a.out.Line("Erased %s.", report.Count(response.GetRuns(), "run", "runs")) })
		},
	)
	caller.add(erase, "name the caller")
	cmd.AddCommand(
		erase,
		a.toScenarioCommand(),
		a.undoCommand(),
		a.remote(
			"show ID",
			"Show a run's conversation, calls and rows",
			cobra.ExactArgs(1),
			func(ctx context.Context, api apiclient.API, args []string) error {
				response, err := api.GetRun(ctx, &registryv1.GetRunRequest{RunId: args[0]})
				if err == nil && a.json {
					return report.WriteJSON(os.Stdout, reportjson.OfRun(response))
				}
				if err == nil {
					a.out.Run(response)
				}
				return err
			},
		),
	)
	return cmd
}

func (a *app) approvalsCommand() *cobra.Command {
	request := &registryv1.ListApprovalsRequest{}
	cmd := a.listing("approvals", "List the calls that wait for a person", func(ctx context.Context, api apiclient.API) error {
		request.Project = a.projectName()
		all, err := apiclient.Pages(ctx, api.ListApprovals, request, 0)
		if err != nil {
			return err
		}
		return a.print(all, func() { a.out.Calls(all.GetCalls()) })
	}, func(cmd *cobra.Command) {
		cmd.Flags().StringVar(&request.Agent, "agent", "", "only those of agent `NAME`")
		cmd.Flags().BoolVar(&request.All, "all", false, "list those that are decided too")
	})
	var reason string
	var preview int32
	decide := func(use, short string, decision registryv1.Decision) *cobra.Command {
		return a.remote(use, short, cobra.ExactArgs(1), func(ctx context.Context, api apiclient.API, args []string) error {
			response, err := api.DecideApproval(
				ctx,
				&registryv1.DecideApprovalRequest{CallId: args[0], Decision: decision, Reason: reason, Preview: preview},
			)
			return errors.Join(a.showCall(response.GetCall(), err), exitForCall(response.GetCall()))
		})
	}
	settle := a.remote(
		"settle ID done|failed",
		"Say whether a call with an unknown outcome took effect",
		cobra.ExactArgs(2),
		func(ctx context.Context, api apiclient.API, args []string) error {
			state := registryv1.CallState(registryv1.CallState_value["CALL_STATE_"+strings.ToUpper(args[1])])
			response, err := api.SettleCall(ctx, &registryv1.SettleCallRequest{CallId: args[0], State: state, Reason: reason})
			return a.showCall(response.GetCall(), err)
		},
	)
	approve := decide("approve ID", "Check the policies again, and run the call once", registryv1.Decision_DECISION_APPROVE)
	approve.Flags().Int32Var(&preview, "preview", 0, "only if the call's preview is still number `N`")
	for _, decision := range []*cobra.Command{
		approve, decide("deny ID", "Refuse the call", registryv1.Decision_DECISION_DENY), settle,
	} {
		decision.Flags().StringVar(&reason, "reason", "", "record `TEXT` with the decision")
		cmd.AddCommand(decision)
	}
	cmd.AddCommand(
		a.remote("show ID", "Show one call", cobra.ExactArgs(1), func(ctx context.Context, api apiclient.API, args []string) error {
			response, err := api.GetApproval(ctx, &registryv1.GetApprovalRequest{CallId: args[0]})
			return a.showCall(response.GetCall(), err)
		}),
	)
	return cmd
}

func (a *app) showCall(call *registryv1.Call, err error) error {
	if err != nil {
		return classify(err)
	}
	return a.print(call, func() { a.out.Calls([]*registryv1.Call{call}) })
}

// exitForCall does not let an approved call that has not taken effect look like a success.
func exitForCall(call *registryv1.Call) error {
	switch call.GetState() {
	case registryv1.CallState_CALL_STATE_FAILED, registryv1.CallState_CALL_STATE_PENDING:
		return &exit{code: exitBlocked}
	case registryv1.CallState_CALL_STATE_APPROVED, registryv1.CallState_CALL_STATE_EXECUTING,
		registryv1.CallState_CALL_STATE_UNKNOWN:
		return &exit{code: exitInconclusive}
	}
	return nil
}
