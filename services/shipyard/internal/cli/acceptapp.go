package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	apps "github.com/shipyard-dev/shipyard/pkg/app"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/twins"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/source"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/stack"
)

// listOnTwin starts an upstream's app as a gate does, and lists its tools there.
func (a *app) listOnTwin(ctx context.Context, project *source.Project, spec bundle.Upstream) (map[string]string, error) {
	specs := project.Apps(spec.App)
	for _, app := range specs {
		if len(app.Command) == 0 {
			return nil, fmt.Errorf("upstream %s needs app %s, which has no command in shipyard.yaml", spec.Name, app.Name)
		}
	}
	if spec.URL != "" && specs[len(specs)-1].Ready == "" {
		return nil, fmt.Errorf("app %s needs ready, a path that answers once it has started", spec.App)
	}
	var tools map[string]string
	err := a.withServices(ctx, 0, func(ctx context.Context, services *stack.Stack) error {
		twin, err := openTwin(ctx, services, project)
		if err != nil {
			return err
		}
		defer twin.Release(ctx)
		a.err.Status("Starting app %s on a twin", spec.App)
		instance, err := apps.Open(a.dir, specs, twin.Opened.GetUrl())
		if err != nil {
			return err
		}
		tools, err = listIn(ctx, instance, spec)
		if instance.Close(); err != nil {
			err = errors.New(strings.Join(append([]string{err.Error()}, instance.Logs()...), "\n"))
		}
		_, fenceErr := twin.Inspect(&twinv1.Inspect{Fence: true})
		return errors.Join(err, fenceErr)
	})
	return tools, err
}

func openTwin(ctx context.Context, services *stack.Stack, project *source.Project) (*twins.Twin, error) {
	if err := upload(ctx, apiclient.New(services.Conn, ""), project, &gatev1.GateRequest{}); err != nil {
		return nil, err
	}
	database := project.TwinDatabase()
	prepared, err := services.Twins().Prepare(ctx, &twinv1.PrepareRequest{Database: database})
	if failure := prepared.GetFailure(); failure != nil {
		err = fmt.Errorf("%s:%d: %s", failure.GetPath(), failure.GetLine(), failure.GetMessage())
	}
	if err != nil {
		return nil, err
	}
	return services.Twins().Open(ctx, &twinv1.Open{Database: database, Key: twins.CheckKey()})
}

func listIn(ctx context.Context, instance *apps.Instance, spec bundle.Upstream) (map[string]string, error) {
	instance.Relay.Open(1)
	if _, err := instance.Prepare(ctx); err != nil {
		return nil, err
	}
	client, err := instance.Program(spec.App).Upstream(spec)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	return client.Refresh(ctx)
}
