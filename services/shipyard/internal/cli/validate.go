package cli

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/api/plainjson"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/source"
)

func (a *app) validateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "validate [NAME]",
		Short: "Check the project's files against each other and the schema",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			project, err := a.collect(cmd.Context(), a.dir)
			if err != nil {
				return err
			}
			a.acceptNew(cmd.Context(), project, false)
			return a.withStack(cmd.Context(), 0, func(ctx context.Context, api apiclient.API) error {
				return a.validate(ctx, api, project, strings.Join(args, ""))
			})
		},
	}
}

func (a *app) validate(ctx context.Context, api apiclient.API, project *source.Project, name string) error {
	a.err.Status("Checking the project")
	request := newRequest(name)
	if err := upload(ctx, api, project, request); err != nil {
		return err
	}
	response, err := api.Validate(ctx, &registryv1.ValidateRequest{Request: request})
	a.err.Status("")
	if err != nil {
		return err
	}
	result := response.GetResult()
	problems := result.GetProblems()
	if a.json {
		object := plainjson.Of(result)
		object["valid"], object["problems"] = len(problems) == 0, reportjson.OfProblems(problems)
		object["tool_code"] = reportjson.OfTools(result.GetToolCode())
		err = report.WriteJSON(os.Stdout, object)
	} else {
		a.out.Shipping(result.GetShipping())
	}
	if len(problems) > 0 {
		return a.listProblems(problems, project, "")
	}
	if !a.json {
		for _, line := range reportjson.WhatWouldRun(result.GetToolCode()) {
			a.out.Line("%s", line)
		}
		a.out.Line(
			"Valid: %s, %s, %s, %s.",
			report.Count(result.GetAgents(), "agent", "agents"),
			report.Count(result.GetTools(), "tool", "tools"),
			report.Count(result.GetPolicies(), "policy", "policies"),
			report.Count(result.GetScenarios(), "scenario", "scenarios"),
		)
	}
	return err
}
