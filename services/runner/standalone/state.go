package standalone

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"log/slog"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/serve"
	"github.com/shipyard-dev/shipyard/pkg/tool/upstream"
	"github.com/shipyard-dev/shipyard/services/runner/internal/state"
)

const (
	sweepEvery = 3 * time.Second
	dropEvery  = 10 * time.Minute
)

// startEngine opens the state, unless the bundle leaves nothing to remember.
func (s *Server) startEngine() (err error) {
	version := &serve.Version{
		Compiled: s.compiled, Pool: s.pool, Variable: s.Getenv,
		Serving: &registryv1.Serving{
			Project: s.liveSystem(), BundleDigest: s.report.GetBundleDigest(), RowRules: s.report.GetRowRules(),
		},
		Upstream: func(t *bundle.Tool) (*upstream.Tool, error) { return s.tools[t.Name].proxied, nil },
	}
	s.engine = &serve.Engine{
		Router: searchRouter{s.router}, Life: s.work, RunWindow: s.RunWindow,
		Open: func(_ context.Context, serving *registryv1.Serving) (*serve.Version, error) {
			if serving != nil && serving.GetProject() != version.Serving.GetProject() {
				return nil, serve.ErrElsewhere
			}
			return version, nil
		},
	}
	if !s.compiled.NeedsState() {
		return nil
	}
	// Staging and production may meet in one home by chance, and what was done on one must not count on the other.
	if !s.StateChosen {
		s.deployment = s.liveSystem()
	}
	if s.State == "" {
		return badSetting("the bundle needs a place for its state, and there is no home; %s", stateRemedy)
	}
	if s.state, err = state.Open(s.work, s.State, s.bundle.Server.Name, s.ApprovalTTL); err != nil {
		return badSetting("the bundle's state cannot be kept: %s; %s", status.Convert(err).Message(), stateRemedy)
	}
	s.engine.Store, s.closers = s.state, append(s.closers, s.state.Close)
	return nil
}

const stateRemedy = "set SHIPYARD_STATE to a folder that lasts and can be written to, or to a Postgres URL"

// liveSystem differs between servers of one name that act on different systems, such as staging and
// production. If they share a home, neither may carry out the other's approved calls. It is short, so
// that it gives no secret away.
func (s *Server) liveSystem() string {
	var values []string
	for _, variable := range s.bundle.Variables(s.bundle.LiveURL()) {
		values = append(values, s.Getenv(variable.Name))
	}
	sum := sha256.Sum256([]byte(exact.String(append(values, s.bundle.LiveURL()))))
	return hex.EncodeToString(sum[:3])
}

// sweep looks into the calls that were cut off, and carries out those that were approved and are left.
func (s *Server) sweep(ctx context.Context) {
	for dropped := (time.Time{}); ctx.Err() == nil; sleep(ctx, sweepEvery, nil) {
		open, err := s.state.OpenCalls()
		for _, stored := range open {
			own := stored.GetServing().GetProject() == s.liveSystem()
			if state := stored.GetCall().GetState(); state == serve.Executing || state == serve.Approved && own {
				if _, failed := s.resume(ctx, stored); status.Code(failed) != codes.Aborted {
					err = errors.Join(err, failed)
				}
			}
		}
		if err == nil && time.Since(dropped) > dropEvery {
			dropped, err = time.Now(), s.state.DropExpired()
		}
		if err != nil && ctx.Err() == nil {
			slog.Warn("calls that were cut off could not be looked into", "error", err)
		}
	}
}
