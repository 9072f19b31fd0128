package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/agent/modelname"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/runnerv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/upstream"
)

const (
	// answerLimit is short, since a person waits for a page.
	answerLimit = 1500 * time.Millisecond
	// answerLife keeps many viewers from becoming many probes.
	answerLife = 5 * time.Second
)

// A dependency is something that a live version needs. Versions that share it have the same key.
type dependency struct {
	key  any
	name string
	ask  func(context.Context) error
}

func (r *Runner) askModel(name string) dependency {
	return dependency{name, "model " + name, func(ctx context.Context) error {
		_, err := r.Router.Probe(ctx, &modelv1.ProbeRequest{Model: name})
		return err
	}}
}

func askUpstream(name string, client *upstream.Client) dependency {
	return dependency{client, name, func(ctx context.Context) error {
		_, err := client.Refresh(ctx)
		return err
	}}
}

// dependenciesOf leaves out what a sandbox stands in for.
func (r *Runner) dependenciesOf(v *version) (all []dependency) {
	project, live := v.serving.GetProject(), !v.database.sandbox
	if live && v.database != noDatabase && (v.Bundle.NeedsDatabase() || len(v.serving.GetUsedTables()) > 0) {
		all = append(all, dependency{v.database, "live database of " + project, v.database.ping})
	}
	var models []string
	for _, agent := range v.Bundle.Agents {
		if agent.External == nil {
			models = append(models, v.models(agent.Name)...)
		}
	}
	for _, tool := range v.Bundle.Tools {
		for _, model := range tool.Search.Models() {
			models = append(models, model.Name)
		}
		if !live || tool.Proxy == nil {
			continue
		}
		if client, err := r.upstreamOf(project, v.Bundle, &tool); err == nil {
			all = append(all, askUpstream(fmt.Sprintf("upstream %s of %s", tool.Proxy.Upstream, project), client))
		}
	}
	for _, name := range slices.DeleteFunc(models, modelname.IsDummy) {
		all = append(all, r.askModel(name))
	}
	return all
}

// An answer is what a dependency last said to Probe.
type answer struct {
	mu  sync.Mutex
	at  time.Time
	err error
}

// ask never gives an old answer while it fetches a new one, since the first look after an outage must show it.
func (r *Runner) ask(d dependency) error {
	stored, _ := r.probes.latest.LoadOrStore(d.key, &answer{})
	a := stored.(*answer)
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.at) > min(answerLife, r.ProbeEvery) {
		ctx, cancel := context.WithTimeout(r.life, answerLimit)
		defer cancel()
		a.err = d.ask(ctx)
		if a.at = time.Now(); a.err != nil && ctx.Err() != nil {
			a.err = errors.New("it gave no answer in " + answerLimit.String())
		}
	}
	return a.err
}

// Probe asks each dependency once, and all at the same time.
func (r *Runner) Probe(ctx context.Context, request *runnerv1.ProbeRequest) (*runnerv1.ProbeResponse, error) {
	response, found := &runnerv1.ProbeResponse{}, map[any]*registryv1.Dependency{}
	var asking sync.WaitGroup
	for _, serving := range request.GetServings() {
		user := serving.GetProject() + "/" + serving.GetName()
		v, err := r.open(ctx, serving)
		if err != nil {
			response.Dependencies = append(response.Dependencies, &registryv1.Dependency{
				Name: "bundle of " + user, Detail: status.Convert(err).Message(), UsedBy: []string{user},
			})
			continue
		}
		for _, d := range r.dependenciesOf(v) {
			if found[d.key] == nil {
				row := &registryv1.Dependency{Name: d.name}
				found[d.key], response.Dependencies = row, append(response.Dependencies, row)
				asking.Go(func() {
					err := r.ask(d)
					row.Ok, row.Detail = err == nil, status.Convert(err).Message()
				})
			}
			if row := found[d.key]; !slices.Contains(row.GetUsedBy(), user) {
				row.UsedBy = append(row.UsedBy, user)
			}
		}
	}
	asking.Wait()
	slices.SortFunc(response.GetDependencies(), func(a, b *registryv1.Dependency) int {
		return cmp.Compare(a.GetName(), b.GetName())
	})
	return response, nil
}
