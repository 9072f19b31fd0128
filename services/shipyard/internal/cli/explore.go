package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/source"
)

func (a *app) exploreCommand() *cobra.Command {
	budget := &gatev1.Budget{}
	cmd := &cobra.Command{
		Use:   "explore NAME",
		Short: "Search for calls that break an invariant or reach another caller's rows, with no model",
		Args:  named("one agent or server"),
		RunE: func(cmd *cobra.Command, args []string) error {
			for flag, value := range map[string]int32{"calls": budget.GetCalls(), "seconds": budget.GetSeconds()} {
				if cmd.Flags().Changed(flag) && value < 1 {
					return fmt.Errorf("--%s must be 1 or more", flag)
				}
			}
			project, err := a.collect(cmd.Context(), a.dir)
			if err != nil {
				return err
			}
			return a.withStack(cmd.Context(), 0, func(ctx context.Context, api apiclient.API) error {
				found, err := a.explore(ctx, api, project, args[0], budget)
				if err != nil {
					return err
				}
				return a.concludeExploration(found)
			})
		},
	}
	cmd.Flags().Int32Var(&budget.Seconds, "seconds", 0, "search for `N` seconds (default 10)")
	cmd.Flags().Int32Var(&budget.Calls, "calls", 0, "make `N` calls; with the same seed, the result is the same")
	cmd.Flags().Int64Var(&budget.Seed, "seed", 0, "choose other calls, by the number `S`")
	cmd.Flags().BoolVar(&budget.FailFast, "fail-fast", false, "stop at the first finding")
	cmd.MarkFlagsMutuallyExclusive("seconds", "calls")
	return cmd
}

func (a *app) explore(
	ctx context.Context, api apiclient.API, project *source.Project, name string, budget *gatev1.Budget,
) (*reportjson.Exploration, error) {
	_, outcome, err := a.gate(ctx, api, project, &gatev1.GateRequest{Name: name, Explore: budget})
	found := reportjson.OfExploration(outcome)
	if err == nil && found == nil {
		why := name + " is no agent or server with scenarios or tests to start from"
		if outcome.GetBundleDigest() == "" {
			why = cmp.Or(outcome.GetReason(), why)
		}
		err = &exit{exitInconclusive, errors.New(why)}
	}
	return found, err
}

// concludeExploration shows the findings even if their drafts cannot be written.
func (a *app) concludeExploration(found *reportjson.Exploration) (err error) {
	for i, finding := range found.Findings {
		if file, writeErr := a.writeDraft("explore-"+found.Name, finding.Draft); writeErr == nil {
			found.Findings[i].File = file
		} else {
			a.err.Line("The draft could not be written: %v", writeErr)
		}
	}
	if a.json {
		err = report.WriteJSON(os.Stdout, found)
	} else {
		a.out.Exploration(found)
		a.out.Explored(found)
	}
	switch {
	case len(found.Findings) > 0:
		return &exit{code: exitBlocked}
	case found.Incomplete != "":
		return &exit{code: exitInconclusive}
	}
	return err
}
