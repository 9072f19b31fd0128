package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/api/plainjson"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
)

// writeDraft takes a new file in a folder that no gate reads.
func (a *app) writeDraft(name, text string) (path string, err error) {
	for n := 1; err == nil; n++ {
		path = filepath.Join("drafts", fmt.Sprintf("%s-%d.yaml", filepath.Base(name), n))
		_, err = os.Lstat(a.path(path))
	}
	return path, writeFile(a.path(path), []byte(text))
}

func (a *app) generateCommand() *cobra.Command {
	var model string
	var count int32
	cmd := &cobra.Command{
		Use:   "generate NAME",
		Short: "Have a model draft scenarios for the gaps, and keep those that pass check",
		Args:  named("one agent"),
		RunE: func(cmd *cobra.Command, args []string) error {
			project, err := a.collect(cmd.Context(), a.dir)
			if err != nil {
				return err
			}
			return a.withStack(cmd.Context(), 0, func(ctx context.Context, api apiclient.API) error {
				request := newRequest(args[0])
				request.Model = model
				if err := upload(ctx, api, project, request); err != nil {
					return err
				}
				response, err := api.GenerateScenarios(ctx, &registryv1.GenerateScenariosRequest{Request: request, Count: count})
				if len(response.GetProblems()) > 0 {
					return a.reject(response.GetProblems(), project, " Nothing was drafted.")
				}
				if err != nil {
					return err
				}
				return a.keepDrafts(args[0], response)
			})
		},
	}
	cmd.Flags().StringVar(&model, "model", "", "write with `PROVIDER/MODEL` in place of the agent's")
	cmd.Flags().Int32Var(&count, "count", 5, "ask for `N` drafts, up to 20")
	return cmd
}

func (a *app) keepDrafts(name string, response *registryv1.GenerateScenariosResponse) (err error) {
	result := plainjson.Of(response)
	if len(response.GetKept()) > 0 {
		if result["file"], err = a.writeDraft(name, response.GetYaml()); err != nil {
			return err
		}
	}
	if a.json {
		err = report.WriteJSON(os.Stdout, result)
	} else {
		for _, dropped := range response.GetDropped() {
			a.out.Line("  dropped %s", dropped)
		}
		if len(response.GetKept()) > 0 {
			a.out.Line(
				"Wrote %s to %s. Move those that you agree with to agents/%s/scenarios/.",
				report.Count(len(response.GetKept()), "scenario", "scenarios"),
				result["file"],
				name,
			)
		}
	}
	if len(response.GetKept()) == 0 {
		a.err.Line("No draft passed validate and check.")
		return &exit{code: exitBlocked}
	}
	return err
}

func (a *app) toScenarioCommand() *cobra.Command {
	return a.remote(
		"to-scenario ID",
		"Draft a scenario from a run, under drafts/",
		cobra.ExactArgs(1),
		func(ctx context.Context, api apiclient.API, args []string) error {
			response, err := api.DraftFromRun(ctx, &registryv1.DraftFromRunRequest{RunId: args[0]})
			if err != nil {
				return err
			}
			path, err := a.writeDraft("run-"+args[0], response.GetYaml())
			if err == nil && a.json {
				return report.WriteJSON(os.Stdout, map[string]string{"file": path, "yaml": response.GetYaml()})
			} else if err == nil {
				a.out.Line("Wrote %s. Review it, then move it to the agent's scenarios/.", path)
			}
			return err
		},
	)
}
