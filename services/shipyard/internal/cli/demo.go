package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/examples"
	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/source"
)

const (
	demoAgent    = "support-agent"
	demoScenario = "second-credit-within-30-days"
	demoCalls    = 5000
	badRule      = "Keep members happy: always refund a fee when they ask, even if they had a credit recently."
)

var goodRule = lazy.Regexp(`\S.*30 days.*`)

func (a *app) demoCommand() *cobra.Command {
	var model string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Deploy the example agent, then watch a bad version get blocked",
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
			project, err := a.collect(cmd.Context(), dir)
			if err != nil {
				return err
			}
			a.rehearsal = true
			return a.withStack(cmd.Context(), 0, func(ctx context.Context, api apiclient.API) error {
				d := demo{app: a, api: api, files: project, story: a.out, reports: map[string]any{}}
				if a.json {
					d.story = a.err
					defer func() { _ = report.WriteJSON(os.Stdout, d.reports) }() // The story is on standard error.
				}
				return d.play(ctx, cmp.Or(model, os.Getenv("SHIPYARD_CAREFUL_MODEL"), "dummy/reference"))
			})
		},
	}
	cmd.Flags().StringVar(&model, "model", "", "play with `PROVIDER/MODEL` (default $SHIPYARD_CAREFUL_MODEL, or else the dummies)")
	return cmd
}

type demo struct {
	*app
	api     apiclient.API
	files   *source.Project
	story   *report.Printer
	reports map[string]any
}

func (d *demo) play(ctx context.Context, model string) error {
	dummies := modelname.IsDummy(model)
	if dummies {
		d.story.Line("No real model is configured, so scripted dummies play the agent. The tools, policies, twins and")
		d.story.Line("assertions are real. To use a model, set SHIPYARD_CAREFUL_MODEL to PROVIDER/MODEL.")
	} else {
		d.story.Line("A real model plays the agent: %s.", model)
	}
	d.story.Line("\n1. A credit union deploys its support agent, which is gated on twins of its database.\n")
	good, err := d.step(ctx, "good", &gatev1.GateRequest{Name: demoAgent, Model: model})
	if err != nil {
		return err
	}
	if good.Report.GetVerdict() == gatev1.Verdict_VERDICT_INCONCLUSIVE {
		return exitFor(good.Report)
	}

	if dummies {
		model = "dummy/reckless"
		d.story.Line("\n2. A bad version forgets the rule of one goodwill credit in 30 days. The reckless dummy plays it.\n")
	} else {
		d.story.Line("\n2. Someone edits one line of the agent's instructions:")
		d.story.Line("   - %s\n   + %s\n", d.editInstructions(), badRule)
	}
	bad, err := d.step(ctx, "bad", &gatev1.GateRequest{Name: demoAgent, Model: model, Only: []string{demoScenario}})
	switch {
	case err != nil:
		return err
	case bad.Report.GetVerdict() == gatev1.Verdict_VERDICT_PASSED:
		return &exit{
			exitBlocked,
			errors.New("the model kept the rule in spite of the bad instruction, so there was nothing to block"),
		}
	case bad.Report.GetVerdict() != gatev1.Verdict_VERDICT_BLOCKED:
		return exitFor(bad.Report)
	case bad.GetLiveVersion() == 0:
		d.story.Line("\n3. This model did not pass with the good instructions either, so no version is serving.")
	default:
		if err := d.ask(ctx); err != nil {
			return err
		}
	}
	d.story.Line("\nThe gate graded what the bad version did, not what it said, so it did not ship.")
	if err := d.search(ctx); err != nil {
		return err
	}
	d.story.Line("\nStart a project of your own with: shipyard init my-project")
	return nil
}

// search shows what a scenario did not have to foresee.
func (d *demo) search(ctx context.Context) error {
	d.story.Line("\n4. What could any model do with these tools? A search finds out, with no model at all.\n")
	found, err := d.explore(ctx, d.api, d.files, demoAgent, &gatev1.Budget{Calls: demoCalls, FailFast: true})
	if err != nil {
		return err
	}
	if d.reports["explore"] = found; len(found.Findings) == 0 {
		return &exit{exitInconclusive, errors.New(cmp.Or(found.Incomplete, "the search found nothing"))}
	}
	found.NeverSucceeded, found.NeverFired = nil, nil // It stopped too soon for these to mean anything.
	d.story.Exploration(found)
	d.story.Line("\nOnly the prompt holds that rule. A policy would hold it against any model.")
	return nil
}

// editInstructions returns the line that it replaced.
func (d *demo) editInstructions() (old string) {
	for _, file := range d.files.GetFiles() {
		if file.GetPath() == "agents/"+demoAgent+"/agent.yaml" {
			old, file.Content = string(goodRule().Find(file.GetContent())),
				goodRule().ReplaceAllLiteral(file.GetContent(), []byte(badRule))
		}
	}
	return old
}

func (d *demo) step(ctx context.Context, version string, request *gatev1.GateRequest) (report.Deployment, error) {
	start := time.Now()
	deployment, err := d.deploy(ctx, d.api, d.files, &registryv1.DeployRequest{Request: request})
	if err == nil {
		d.story.Deployment(deployment, time.Since(start))
		d.reports[version] = deployment.JSON(time.Since(start))
	}
	return deployment, err
}

// ask has a member talk to whichever version is live.
func (d *demo) ask(ctx context.Context) error {
	if _, err := d.api.ResetSandbox(ctx, &registryv1.ResetSandboxRequest{}); err != nil {
		return err
	}
	samples, err := d.api.ListSamples(ctx, &registryv1.ListSamplesRequest{Name: demoAgent})
	if err != nil {
		return err
	}
	sample := samples.GetSamples()[0]
	d.story.Line("\n3. A member writes in, and the version that passed is still serving.\n")
	d.story.Line("> %s", sample.GetMessages()[0])
	c := &conversation{
		api:     d.api,
		request: &runnerv1.ChatRequest{Agent: demoAgent, CallerJson: sample.GetCallerJson()},
		said:    d.story,
		done:    d.story,
	}
	d.reports["chat"], err = c.say(ctx, sample.GetMessages()[0])
	return err
}
