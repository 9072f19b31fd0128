package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/api/plainjson"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/client"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/source"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/stack"
)

type work = func(context.Context, apiclient.API) error

// withStack runs the services in this process for as long as the work takes.
func (a *app) withStack(ctx context.Context, concurrency int, do work) error {
	return a.withServices(ctx, concurrency, func(ctx context.Context, services *stack.Stack) error {
		return do(ctx, apiclient.New(services.Conn, ""))
	})
}

func (a *app) withServices(ctx context.Context, concurrency int, do func(context.Context, *stack.Stack) error) error {
	cfg, err := stack.ConfigFromEnv()
	if err != nil {
		return err
	}
	cfg.Concurrency = cmp.Or(concurrency, cfg.Concurrency)
	cfg.ProjectDir = cmp.Or(a.dir, ".")
	if a.rehearsal {
		cfg.FailuresDir = ""
	}
	cfg.Progress = func(step string) { a.err.Status("%s", step) }
	defer a.err.Status("")
	services, err := stack.Start(ctx, cfg)
	if err != nil {
		return &exit{exitInconclusive, err}
	}
	defer services.Stop()
	if err = do(services.Context, services); err != nil && context.Cause(services.Context) != nil {
		return &exit{exitInconclusive, context.Cause(services.Context)}
	}
	return classify(err)
}

// withServer does the work on a running server.
func (a *app) withServer(ctx context.Context, do work) error {
	return a.withConnection(ctx, client.Dial, do)
}

// withToken is withServer with another token than the usual one, or with none.
func (a *app) withToken(ctx context.Context, token string, do work) error {
	return a.withConnection(ctx, func() (*grpc.ClientConn, string, string, error) {
		conn, address, err := client.Connect()
		return conn, address, token, err
	}, do)
}

func (a *app) withConnection(
	ctx context.Context,
	dial func() (conn *grpc.ClientConn, address, token string, err error),
	do work,
) error {
	conn, address, token, err := dial()
	if errors.Is(err, client.ErrNoServer) {
		return &exit{exitInconclusive, err}
	}
	if err != nil {
		return err
	}
	defer conn.Close()
	defer a.err.Status("")
	err = do(ctx, apiclient.New(conn, token))
	if message := status.Convert(err).Message(); status.Code(err) == codes.Unavailable &&
		strings.HasPrefix(message, "connection error") {
		return &exit{exitInconclusive, fmt.Errorf("cannot reach the server at %s: %s", address, message)}
	}
	return classify(err)
}

// classify gives an error of the API its exit code. Any other is the infrastructure's.
func classify(err error) error {
	if _, decided := errors.AsType[*exit](err); err == nil || decided {
		return err
	}
	switch status.Code(err) {
	case codes.InvalidArgument, codes.NotFound, codes.AlreadyExists, codes.Unauthenticated, codes.PermissionDenied:
		return &exit{exitInvalid, err}
	case codes.FailedPrecondition, codes.Aborted:
		return &exit{exitBlocked, err}
	}
	return &exit{exitInconclusive, err}
}

// projectName is --project, or else that of the folder. It is empty if the server is to work it out.
func (a *app) projectName() string { return cmp.Or(a.project, source.Name(a.dir)) }

// print writes a message as JSON if that was asked for, and otherwise calls text.
func (a *app) print(m proto.Message, text func()) error {
	if a.json {
		return report.WriteJSON(os.Stdout, plainjson.Of(m))
	}
	text()
	return nil
}

// newRequest applies the variables that override profiles.
func newRequest(name string) *gatev1.GateRequest {
	request := &gatev1.GateRequest{
		Name:           name,
		ProfileModels:  map[string]string{},
		FallbackModels: stack.List(os.Getenv("SHIPYARD_FALLBACK_MODELS")),
	}
	for _, variable := range os.Environ() {
		name, model, _ := strings.Cut(variable, "=")
		if profile, ok := strings.CutPrefix(name, "SHIPYARD_"); ok && strings.HasSuffix(profile, "_MODEL") && model != "" {
			request.ProfileModels[strings.TrimSuffix(profile, "_MODEL")] = model
		}
	}
	return request
}

// upload points a request at a project's files.
func upload(ctx context.Context, api apiclient.API, project *source.Project, request *gatev1.GateRequest) (err error) {
	request.Project = project.Name()
	request.SourceDigest, err = client.Upload(ctx, api, project)
	return err
}

// watch follows a gate. If the project has problems, they are reported and the error is an exit.
func (a *app) watch(
	ctx context.Context,
	api apiclient.API,
	id string,
	project *source.Project,
	consequence func() string,
) (*gatev1.Report, error) {
	outcome, problems, err := apiclient.Watch(ctx, api, id, a.err.Progress)
	if a.err.Status(""); len(problems) > 0 {
		return nil, a.reject(problems, project, consequence())
	}
	return outcome, err
}

// reject reports problems, as JSON too if that was asked for.
func (a *app) reject(problems []*gatev1.Problem, project *source.Project, consequence string) error {
	if a.json {
		_ = report.WriteJSON(
			os.Stdout,
			map[string]any{"valid": false, "problems": reportjson.OfProblems(problems)},
		) // They are on standard error too.
	}
	return a.listProblems(problems, project, consequence)
}

func (a *app) listProblems(problems []*gatev1.Problem, project *source.Project, consequence string) error {
	a.err.Problems(problems, project.GetFiles())
	a.err.Line("%s.%s", report.Count(len(problems), "problem", "problems"), consequence)
	return &exit{code: exitInvalid}
}
