package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/source"
)

func errExternal(name string) error {
	return fmt.Errorf("%s is an external agent, which Shipyard does not run, so no bundle can serve it; use deploy", name)
}

// deployFromHere gates on this machine and promotes the signed bundle, because a server runs no command.
func (a *app) deployFromHere(ctx context.Context, project *source.Project, flags *gateFlags, name string) error {
	if len(flags.only) > 0 {
		return errors.New("a version goes live only on its whole suite, so leave out --only")
	}
	start, request := time.Now(), flags.request(name)
	request.ToShip = true
	var outcome *gatev1.Report
	var signed *registryv1.GetBundleResponse
	err := a.withStack(ctx, flags.concurrency, func(ctx context.Context, api apiclient.API) (err error) {
		var id string
		if id, outcome, err = a.gate(ctx, api, project, request); err == nil &&
			outcome.GetVerdict() == gatev1.Verdict_VERDICT_PASSED {
			signed, err = api.GetBundle(ctx, &registryv1.GetBundleRequest{GateId: id})
		}
		return err
	})
	var promoted *registryv1.PromoteResponse
	if err == nil && signed != nil {
		err = a.withServer(ctx, func(ctx context.Context, api apiclient.API) (err error) {
			// A sandbox is made from the server's copy of the project. A token that may not push promotes onto the copy that is there.
			problems, err := push(ctx, api, project)
			if len(problems) > 0 {
				return a.reject(problems, project, " Nothing went live.")
			}
			if err != nil && status.Code(err) != codes.PermissionDenied {
				return err
			}
			promoted, err = api.Promote(
				ctx,
				&registryv1.PromoteRequest{Project: a.projectName(), Name: name, Bundle: signed.GetFiles(), IdempotencyKey: rand.Text()},
			)
			return err
		})
	}
	if err != nil {
		return err
	}
	if err := a.conclude(outcome, flags, start); err != nil || a.json {
		return err
	}
	return a.showLive(promoted.GetVersion())
}
