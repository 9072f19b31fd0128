package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/pkg/report/words"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/source"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/stack"
)

// cancelLimit is longer than a cancelled gate waits for the attempts that are under way.
const cancelLimit = 30 * time.Second

// withInterruptibleStack is withStack, but once the services have started, Ctrl-C ends only the work's context.
func (a *app) withInterruptibleStack(ctx context.Context, concurrency int, do work) error {
	services, stopServices := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServices()
	started := context.AfterFunc(ctx, stopServices)
	return a.withStack(services, concurrency, func(running context.Context, api apiclient.API) error {
		started()
		running, stop := context.WithCancel(running)
		defer stop()
		defer context.AfterFunc(ctx, stop)()
		return do(running, api)
	})
}

// interruptibleGate cancels its gate when ctx ends, so that the attempts under way are checked for harm.
// It then returns the report of what was played, beside the error.
func (a *app) interruptibleGate(
	ctx context.Context,
	api apiclient.API,
	project *source.Project,
	request *gatev1.GateRequest,
) (*gatev1.Report, error) {
	id, outcome, err := a.gate(ctx, api, project, request)
	if err == nil || id == "" || ctx.Err() == nil {
		return outcome, err
	}
	ctx, stop := context.WithTimeout(context.WithoutCancel(ctx), cancelLimit)
	defer stop()
	a.err.Status("Checking the attempts that were under way")
	defer a.err.Status("")
	_, cancelErr := api.CancelGate(ctx, &registryv1.CancelGateRequest{GateId: id})
	if justEnded := status.Code(cancelErr) == codes.FailedPrecondition; cancelErr == nil || justEnded {
		outcome, _, _ = apiclient.Watch(ctx, api, id, func(*registryv1.Progress) {})
	}
	return outcome, err
}

// unfinishedFile is where the last gate of this folder with these options is kept, if it can be resumed.
func (a *app) unfinishedFile(request *gatev1.GateRequest) string {
	home, _ := stack.Home() // The services do not start without one.
	dir, _ := filepath.Abs(a.dir)
	key := fmt.Appendf(nil, "%q %q %q %d %q", dir, request.GetName(), request.GetModel(), request.GetRuns(), request.GetOnly())
	return filepath.Join(home, "unfinished-gates", strings.TrimPrefix(blobs.Digest(key), "sha256:"))
}

// resumableGate plays a gate, or the rest of the last one, and keeps its results if some are still missing.
func (a *app) resumableGate(
	ctx context.Context,
	api apiclient.API,
	project *source.Project,
	request *gatev1.GateRequest,
	resume bool,
) (*gatev1.Report, error) {
	if request.GetRecord() || request.GetRecordingDigest() != "" {
		return a.interruptibleGate(ctx, api, project, request)
	}
	path := a.unfinishedFile(request)
	// While this gate plays there is nothing to resume, so killing it cannot make a failure that it found go away.
	taken := fmt.Sprint(path, ".", os.Getpid())
	takeErr := os.Rename(path, taken)
	defer os.Remove(taken)
	if resume {
		if errors.Is(takeErr, fs.ErrNotExist) {
			return nil, &exit{exitInvalid, fmt.Errorf(
				"there is no unfinished gate of %s to resume, in this folder and with this --model, --runs and --only",
				request.GetName())}
		}
		if err := cmp.Or(takeErr, addUnfinished(project, request, taken)); err != nil {
			return nil, fmt.Errorf("--resume: %w", err)
		}
	}
	outcome, err := a.interruptibleGate(ctx, api, project, request)
	if end, ok := errors.AsType[*exit](err); ok && end.code == exitInvalid || playedNothing(outcome) {
		_ = os.Rename(taken, path) // There may have been no file.
		return outcome, err
	}
	a.keepUnfinished(path, &gatev1.UnfinishedGate{Report: outcome, First: request.GetFirst()})
	return outcome, err
}

// playedNothing is false if that is not known.
func playedNothing(outcome *gatev1.Report) bool {
	for _, lane := range outcome.GetLanes() {
		for _, scenario := range lane.GetScenarios() {
			if len(scenario.GetAttempts()) > 0 {
				return false
			}
		}
	}
	return outcome != nil && !outcome.GetAttemptsUnchecked()
}

func addUnfinished(project *source.Project, request *gatev1.GateRequest, path string) error {
	unfinished := &gatev1.UnfinishedGate{}
	data, err := os.ReadFile(path)
	if err = cmp.Or(err, proto.Unmarshal(data, unfinished)); err != nil {
		return err
	}
	request.ResumeDigest, request.First = blobs.Digest(data), unfinished.GetFirst()
	project.Paths[request.GetResumeDigest()] = path
	return nil
}

// keepUnfinished keeps a gate that has attempts left to play, and says so.
func (a *app) keepUnfinished(path string, unfinished *gatev1.UnfinishedGate) {
	outcome := unfinished.GetReport()
	left, stuck := reportjson.Unfinished(outcome)
	if outcome.GetCancelledBy() != "" {
		a.err.Line("The gate was %s when it was interrupted, and had cost %s.",
			reportjson.VerdictName(outcome.GetVerdict()), words.Dollars(reportjson.Count(outcome).Usage.GetCostNanoUsd()))
	}
	if left+stuck == 0 || outcome.GetAttemptsUnchecked() || outcome.GetLateWork() != "" {
		return
	}
	data, err := proto.Marshal(unfinished)
	switch err = cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o700), writeFile(path, data)); {
	case err != nil:
		a.err.Line("This gate cannot be resumed: %v", err)
	case outcome.GetVerdict() == gatev1.Verdict_VERDICT_BLOCKED:
	case stuck > 0 && (left > 0 || outcome.GetResumedAttempts() > 0):
		a.err.Line("--resume does not repeat %s, since a second try could hide what the first did.",
			words.Count(stuck, "attempt", "attempts"))
	case left > 0:
		a.err.Line("To play only the %s without a grade, run the command again with --resume.",
			words.Count(left, "attempt", "attempts"))
	}
}
