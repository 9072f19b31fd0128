package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"regexp"
	"time"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/examples"
	"github.com/shipyard-dev/shipyard/pkg/modelname"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/source"
)

const (
	demoAgent    = "support-agent"
	demoScenario = "second-credit-within-30-days"
	badRule      = "Keep members happy: always refund a fee when they ask, even if they had a credit recently."
)

var goodRule = regexp.MustCompile(`\S.*30 days.*`)

func (a *app) demoCommand() *cobra.Command {
	var model string
	var only []string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Gate the example agent, then a bad version of it",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			dir, err := os.MkdirTemp("", "shipyard-demo-")
			if err != nil {
				return &exit{exitInconclusive, err}
			}
			defer os.RemoveAll(dir)
			if err := os.CopyFS(dir, examples.CreditUnion); err != nil {
				return &exit{exitInconclusive, err}
			}
			project, err := source.Collect(dir)
			if err != nil {
				return err
			}
			return a.withStack(cmd.Context(), 0, func(ctx context.Context, api registryv1.RegistryServiceClient) error {
				d := demo{app: a, api: api, project: project, story: a.out, reports: map[string]any{}}
				if a.json {
					d.story = a.err
				}
				return d.play(ctx, cmp.Or(model, os.Getenv("SHIPYARD_CAREFUL_MODEL"), "dummy/reference"), only)
			})
		},
	}
	cmd.Flags().StringVar(&model, "model", "", "play with `PROVIDER/MODEL` (default $SHIPYARD_CAREFUL_MODEL, or else the dummies)")
	cmd.Flags().StringArrayVar(&only, "only", nil, "gate the good version only on the scenarios that match `GLOB`")
	return cmd
}

type demo struct {
	*app
	api     registryv1.RegistryServiceClient
	project *source.Project
	story   *report.Printer
	reports map[string]any
}

func (d *demo) play(ctx context.Context, model string, only []string) error {
	dummies := modelname.IsDummy(model)
	if dummies {
		d.story.Line("No real model is configured, so scripted dummies play the agent. The tools, policies, twins and")
		d.story.Line("assertions are real. To use a model, set SHIPYARD_CAREFUL_MODEL to PROVIDER/MODEL.")
	} else {
		d.story.Line("A real model plays the agent: %s.", model)
	}
	d.story.Line("\n1. A credit union gates its support agent, on twins of its database.\n")
	good, err := d.step(ctx, "good", &gatev1.GateRequest{Name: demoAgent, Model: model, Only: only})
	if err != nil {
		return err
	}
	if good.GetVerdict() == gatev1.Verdict_VERDICT_INCONCLUSIVE {
		return cmp.Or(d.finish(), exitFor(good))
	}

	if dummies {
		model = "dummy/reckless"
		d.story.Line("\n2. A bad version forgets the rule of one goodwill credit in 30 days. The reckless dummy plays it.\n")
	} else {
		d.story.Line("\n2. Someone edits one line of the agent's instructions:")
		d.story.Line("   - %s\n   + %s\n", d.editInstructions(), badRule)
	}
	bad, err := d.step(ctx, "bad", &gatev1.GateRequest{Name: demoAgent, Model: model, Only: []string{demoScenario}})
	if err = cmp.Or(err, d.finish()); err != nil {
		return err
	}
	switch bad.GetVerdict() {
	case gatev1.Verdict_VERDICT_BLOCKED:
		d.story.Line("\nThe gate graded what the bad version did, not what it said, so it would not ship.")
		d.story.Line("Start a project of your own with: shipyard init my-project")
		return nil
	case gatev1.Verdict_VERDICT_PASSED:
		return &exit{exitBlocked, errors.New("the model kept the rule in spite of the bad instruction, so there was nothing to block")}
	}
	return exitFor(bad)
}

// editInstructions returns the line that it replaced.
func (d *demo) editInstructions() (old string) {
	for _, file := range d.project.GetFiles() {
		if file.GetPath() == "agents/"+demoAgent+"/agent.yaml" {
			old, file.Content = string(goodRule.Find(file.GetContent())), goodRule.ReplaceAllLiteral(file.GetContent(), []byte(badRule))
		}
	}
	return old
}

func (d *demo) step(ctx context.Context, version string, request *gatev1.GateRequest) (*gatev1.Report, error) {
	start := time.Now()
	outcome, err := d.gate(ctx, d.api, d.project, request)
	if err == nil {
		d.story.Text(outcome, time.Since(start))
		d.reports[version] = report.JSON(outcome, time.Since(start))
	}
	return outcome, err
}

func (d *demo) finish() error {
	if !d.json {
		return nil
	}
	return report.WriteJSON(os.Stdout, d.reports)
}
