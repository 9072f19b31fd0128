package standalone

import (
	"context"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
	"github.com/shipyard-dev/shipyard/pkg/tool/upstream"
	"github.com/shipyard-dev/shipyard/services/runner/internal/stdioapp"
)

// reachUpstream returns its client, and the dependency that says whether it answers.
func (s *Server) reachUpstream(spec bundle.Upstream) (*upstream.Client, *dependency, error) {
	if spec.URL == "" {
		return s.startApp(spec)
	}
	// A call lists the tools itself only if the probes have fallen behind.
	client, err := upstream.New(spec, s.Getenv, 2*s.ProbeEvery)
	if err != nil {
		return nil, nil, err
	}
	s.closers = append(s.closers, client.Close)
	return client, s.dependOn("upstream", spec.Name, func(ctx context.Context) finding {
		_, err := client.Refresh(ctx)
		return finding{down: err}
	}), nil
}

// startApp starts a stdio upstream. Its probe starts it again, so at most once a second.
func (s *Server) startApp(spec bundle.Upstream) (*upstream.Client, *dependency, error) {
	database, err := outbound.Scope{Lookup: s.Getenv}.Expand(s.bundle.LiveURL())
	if err != nil {
		return nil, nil, err
	}
	apps := s.bundle.LiveApps()
	gated := apps[slices.IndexFunc(apps, func(app bundle.App) bool { return app.Name == spec.App })]
	if gated.Database && database == "" {
		return nil, nil, badSetting("app %s needs a database, and %s is empty", gated.Name, s.bundle.LiveURL())
	}
	app, err := stdioapp.New(gated, database)
	if err != nil {
		return nil, nil, err
	}
	client := upstream.Over(app, spec.Name, app.Secrets(), 2*s.ProbeEvery)
	var d *dependency
	d = s.dependOn("upstream", spec.Name, func(ctx context.Context) finding {
		err := app.Await(ctx)
		if err == nil {
			_, err = client.Refresh(ctx)
		}
		if err != nil {
			d.doubt()
		}
		return finding{down: err}
	})
	app.Ended = func() {
		client.Close() // The next process knows nothing of this session.
		d.doubt()
	}
	s.closers = append(s.closers, app.Close)
	if err := app.Start(); err != nil {
		return nil, nil, err
	}
	_ = app.Await(s.work) // A client that lists once should see its tools. The probe reports a failure.
	return client, d, nil
}
