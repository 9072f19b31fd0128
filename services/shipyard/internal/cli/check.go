package cli

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/report/suitecheck"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/source"
)

func agentsIn(project *source.Project) (names []string) {
	for _, file := range project.GetFiles() {
		if parts := strings.Split(file.GetPath(), "/"); parts[0] == "agents" && len(parts) > 2 &&
			!slices.Contains(names, parts[1]) {
			names = append(names, parts[1])
		}
	}
	return names
}

func (a *app) playTrials(
	ctx context.Context,
	api apiclient.API,
	project *source.Project,
	name string,
	only []string,
) (*gatev1.Report, error) {
	request := newRequest(name)
	request.Check, request.Only = true, only
	_, outcome, err := a.gate(ctx, api, project, request)
	if err == nil && outcome.GetBundleDigest() != "" && len(outcome.GetLanes()) == 0 {
		err = &exit{exitInvalid, errors.New(name + " has no agent's scenarios to play")}
	}
	return outcome, err
}

func (a *app) checkCommand() *cobra.Command {
	var only []string
	cmd := &cobra.Command{
		Use:   "check [NAME]",
		Short: "Test the scenarios themselves, with no model",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error {
			project, err := a.collect(cmd.Context(), a.dir)
			if err != nil {
				return err
			}
			if len(names) == 0 && len(only) > 0 && len(agentsIn(project)) > 1 {
				return errors.New("--only needs the name of an agent")
			}
			if len(names) == 0 {
				if names = agentsIn(project); len(names) == 0 {
					return errors.New("the project has no agents")
				}
			}
			return a.withStack(cmd.Context(), 0, func(ctx context.Context, api apiclient.API) error {
				var checks []suitecheck.Check
				for _, name := range names {
					outcome, err := a.playTrials(ctx, api, project, name, only)
					if err != nil {
						return err
					}
					check := suitecheck.Read(outcome)
					check.NotGraded = check.Incomplete()
					if checks = append(checks, check); !a.json {
						a.out.Check(check)
					}
				}
				return a.concludeChecks(checks)
			})
		},
	}
	cmd.Flags().StringArrayVar(&only, "only", nil, "check only the scenarios that match `GLOB`; may be repeated")
	return cmd
}

func (a *app) concludeChecks(checks []suitecheck.Check) (err error) {
	var total suitecheck.Check
	for _, check := range checks {
		total.Scenarios, total.NotGraded = append(total.Scenarios, check.Scenarios...), total.NotGraded+check.NotGraded
		total.Mutants, total.Killed, total.Harmless = total.Mutants+check.Mutants, total.Killed+check.Killed,
			total.Harmless+check.Harmless
	}
	if a.json {
		err = report.WriteJSON(os.Stdout, map[string]any{
			"passed": total.Failed() == 0 && total.NotGraded == "", "failed": total.Failed(), "agents": checks,
			"mutants": total.Mutants, "killed": total.Killed, "harmless_mutants": total.Harmless,
		})
	} else {
		a.out.Line(
			"%d of %s failed the check. They killed %d of %s.",
			total.Failed(),
			report.Count(len(total.Scenarios), "scenario", "scenarios"),
			total.Killed,
			report.Count(total.Mutants, "mutant", "mutants"),
		)
	}
	switch {
	case total.Failed() > 0:
		return &exit{code: exitBlocked}
	case total.NotGraded != "":
		return &exit{code: exitInconclusive}
	}
	return err
}

func (a *app) coverageCommand() *cobra.Command {
	var model string
	cmd := &cobra.Command{
		Use:   "coverage NAME",
		Short: "Show the tools, policies, tables and instructions that no scenario exercises",
		Args:  named("one agent"),
		RunE: func(cmd *cobra.Command, args []string) error {
			project, err := a.collect(cmd.Context(), a.dir)
			if err != nil {
				return err
			}
			return a.withStack(cmd.Context(), 0, func(ctx context.Context, api apiclient.API) error {
				var gate *gatev1.Report
				check, err := a.playTrials(ctx, api, project, args[0], nil)
				if err == nil && model != "" {
					request := newRequest(args[0])
					request.Model = model
					_, gate, err = a.gate(ctx, api, project, request)
				}
				if why := suitecheck.Read(check).NotGraded; err == nil &&
					(why != "" || gate.GetVerdict() == gatev1.Verdict_VERDICT_INCONCLUSIVE) {
					err = &exit{exitInconclusive, errors.New("not every scenario could be played: " + why + gate.GetReason())}
				}
				if err != nil {
					return err
				}
				if a.json {
					return report.WriteJSON(os.Stdout, suitecheck.Cover(check, gate))
				}
				a.out.Coverage(suitecheck.Cover(check, gate))
				return nil
			})
		},
	}
	cmd.Flags().StringVar(&model, "model", "", "also count what `PROVIDER/MODEL` does in a gate")
	return cmd
}
