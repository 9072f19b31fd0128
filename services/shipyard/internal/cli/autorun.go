package cli

import (
	"context"
	"errors"
	"slices"
	"strings"

	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/services/registry"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/source"
)

// mentionsAutoRun spares other projects the upload.
func mentionsAutoRun(file *bundlerv1.SourceFile) bool {
	return strings.HasPrefix(file.GetPath(), "servers/") &&
		slices.ContainsFunc(project.Read[project.Server](file.GetContent()), func(s *project.Server) bool { return s.AutoRun })
}

// autoRun starts the folder's auto_run servers in the background, and returns what ends that.
func (a *app) autoRun(ctx context.Context, api apiclient.API, services registry.AutoRunner) (end func()) {
	ctx, cancel := context.WithCancel(ctx)
	files := newRequest("")
	var names []string
	if source.Name(a.dir) != "" {
		project, err := a.collect(ctx, a.dir)
		if err == nil && slices.ContainsFunc(project.GetFiles(), mentionsAutoRun) {
			if err = upload(ctx, api, project, files); err == nil {
				names, err = services.HoldAutoRun(ctx, files)
			}
		}
		if err != nil {
			a.err.Line("The folder was not read for auto_run servers: %s", status.Convert(err).Message())
		}
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		for _, name := range names {
			if server, token, err := services.AutoRun(ctx, files, name); err == nil {
				a.err.Launched(server, token)
			} else if !errors.Is(ctx.Err(), context.Canceled) {
				a.err.Line("%s was not started: %s", name, status.Convert(err).Message())
			}
		}
	}()
	return func() { cancel(); <-ended }
}
