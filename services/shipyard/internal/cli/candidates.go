package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/report/comparison"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/source"
)

// workingFolder names the project's folder as it is, where a revision is expected.
const workingFolder = "."

// A checkout is one revision of the project, with the command as it runs in that folder.
type checkout struct {
	app
	revision string
	files    *source.Project
}

// candidateLabel takes a revision and a model, of which one may be empty.
func candidateLabel(revision, model string) string {
	if revision == workingFolder {
		revision = "working folder"
	}
	return strings.TrimSpace(revision + " " + model)
}

// playCandidates gates each model in each revision. They take turns, so that none slows another.
func (a *app) playCandidates(ctx context.Context, flags *compareFlags, name string) ([]comparison.Entry, error) {
	if len(flags.models) == 0 {
		flags.models = []string{""}
	}
	if len(flags.revisions) == 0 {
		flags.revisions = []string{""}
	}
	var labels []string
	for _, revision := range flags.revisions {
		for _, model := range flags.models {
			labels = append(labels, candidateLabel(revision, model))
		}
	}
	if err := comparison.CheckChoice(labels); err != nil {
		return nil, err
	}
	temporary, err := os.MkdirTemp("", "shipyard-compare-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(temporary)
	var checkouts []*checkout
	for _, revision := range flags.revisions {
		c, err := a.checkOut(ctx, revision, temporary)
		if err != nil {
			return nil, err
		}
		checkouts = append(checkouts, c)
	}
	// A mistake in the last candidate, or a cap that cannot cover them all, must show before the first is paid for.
	plans, err := gateEach(ctx, checkouts, flags, name, true)
	if err = cmp.Or(err, a.checkCost(plans)); err != nil {
		return nil, err
	}
	return gateEach(ctx, checkouts, flags, name, false)
}

func (a *app) checkOut(ctx context.Context, revision, temporary string) (c *checkout, err error) {
	c = &checkout{app: *a, revision: revision}
	if revision != "" && revision != workingFolder {
		under, err := os.MkdirTemp(temporary, "")
		if err != nil {
			return nil, err
		}
		if c.dir, err = source.CheckOut(ctx, a.dir, revision, under); err != nil {
			return nil, err
		}
	}
	c.files, err = c.collect(ctx, c.dir)
	return c, err
}

// gateEach has services of its own for each checkout, since apps and agents run in its folder.
func gateEach(
	ctx context.Context,
	checkouts []*checkout,
	flags *compareFlags,
	name string,
	estimateOnly bool,
) (entries []comparison.Entry, _ error) {
	for _, c := range checkouts {
		err := c.withInterruptibleStack(ctx, flags.concurrency, func(ctx context.Context, api apiclient.API) (err error) {
			for _, model := range flags.models {
				entry := comparison.Entry{Label: candidateLabel(c.revision, model), Revision: c.revision}
				request := flags.request(name)
				request.Model, request.WithoutFallbacks, request.EstimateOnly = model, true, estimateOnly
				if !estimateOnly {
					c.err.Line("Playing %s.", entry.Label)
				}
				if entry.Report, err = c.interruptibleGate(ctx, api, c.files, request); err != nil {
					if ctx.Err() == nil {
						c.err.Line("The comparison stopped at %s.", entry.Label)
					}
					return err
				}
				entries = append(entries, entry)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// checkCost says what all the gates will probably cost, and refuses if the cap cannot cover that.
func (a *app) checkCost(plans []comparison.Entry) error {
	total := &gatev1.Estimate{}
	for _, plan := range plans {
		if estimate := plan.Report.GetEstimate(); estimate != nil {
			total.CostNanoUsd += estimate.GetCostNanoUsd()
			total.NeededNanoUsd += estimate.GetNeededNanoUsd()
			total.Unpriced, total.LeftNanoUsd = total.GetUnpriced() || estimate.GetUnpriced(), estimate.GetLeftNanoUsd()
		}
	}
	if refusal := reportjson.OverCap("the comparison", total); refusal != "" {
		return &exit{exitInconclusive, errors.New(refusal)}
	}
	if total.GetCostNanoUsd() > 0 {
		a.err.Line("%s.", reportjson.Forecast("The comparison", total))
	}
	return nil
}
