package cli

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/client"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/source"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/stack"
)

// withStack runs the services for as long as work takes. Any error from them is the infrastructure's.
func (a *app) withStack(ctx context.Context, concurrency int, work func(context.Context, registryv1.RegistryServiceClient) error) error {
	cfg, err := stack.ConfigFromEnv()
	if err != nil {
		return err
	}
	cfg.Concurrency = cmp.Or(concurrency, cfg.Concurrency)
	cfg.Progress = func(step string) { a.err.Status("%s", step) }
	// The variables of psql are meant for the user's own databases, not for the local one.
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PG") && !strings.Contains(name, "_") {
			_ = os.Unsetenv(name)
		}
	}
	defer a.err.Status("")
	services, err := stack.Start(ctx, cfg)
	if err != nil {
		return &exit{exitInconclusive, err}
	}
	defer services.Stop()
	err = work(services.Context, services.Registry)
	if _, decided := err.(*exit); err == nil || decided { //nolint:errorlint // An exit is never wrapped.
		return err
	}
	return &exit{exitInconclusive, cmp.Or(context.Cause(services.Context), err)}
}

// newRequest applies the variables that override profiles.
func newRequest(name string) *gatev1.GateRequest {
	request := &gatev1.GateRequest{Name: name, ProfileModels: map[string]string{}, FallbackModels: stack.List(os.Getenv("SHIPYARD_FALLBACK_MODELS"))}
	for _, variable := range os.Environ() {
		name, model, _ := strings.Cut(variable, "=")
		if profile, ok := strings.CutPrefix(name, "SHIPYARD_"); ok && strings.HasSuffix(profile, "_MODEL") && model != "" {
			request.ProfileModels[strings.TrimSuffix(profile, "_MODEL")] = model
		}
	}
	return request
}

// gate uploads a project and gates it. If it has problems, they are reported and the error is an exit.
func (a *app) gate(ctx context.Context, api registryv1.RegistryServiceClient, project *source.Project, request *gatev1.GateRequest) (*gatev1.Report, error) {
	var err error
	if request.SourceDigest, err = client.Upload(ctx, api, project); err != nil {
		return nil, err
	}
	started, err := api.StartGate(ctx, &registryv1.StartGateRequest{Request: request})
	if err != nil {
		return nil, err
	}
	outcome, problems, err := client.Watch(ctx, api, started.GetGateId(), a.err.Progress)
	if a.err.Status(""); len(problems) > 0 {
		return nil, a.reject(problems, project, " Nothing was gated.")
	}
	return outcome, err
}

func (a *app) reject(problems []*gatev1.Problem, project *source.Project, consequence string) error {
	a.err.Problems(problems, project.GetFiles())
	a.err.Line("%s.%s", report.Count(len(problems), "problem", "problems"), consequence)
	if a.json {
		_ = report.WriteJSON(os.Stdout, map[string]any{"valid": false, "problems": report.ProblemsJSON(problems)}) // They are on standard error too.
	}
	return &exit{code: exitInvalid}
}
