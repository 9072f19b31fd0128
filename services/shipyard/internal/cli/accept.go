package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
	"github.com/shipyard-dev/shipyard/pkg/tool/upstream"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/source"
)

// fetchTools returns an upstream's tools as the file that accepts them.
func (a *app) fetchTools(
	ctx context.Context,
	project *source.Project,
	spec bundle.Upstream,
) (tools map[string]string, file []byte, err error) {
	if spec.App != "" {
		tools, err = a.listOnTwin(ctx, project, spec)
	} else {
		tools, err = upstream.List(ctx, spec, os.Getenv)
	}
	if err != nil {
		return nil, nil, err
	}
	accepted := upstream.Accepted{Instructions: upstream.InstructionsIn(tools), Tools: []json.RawMessage{}}
	for _, name := range slices.Sorted(maps.Keys(tools)) {
		if name != upstream.Instructions {
			accepted.Tools = append(accepted.Tools, json.RawMessage(tools[name]))
		}
	}
	file, err = bundle.Encode(accepted)
	return tools, file, err
}

// acceptNew takes the tools of each upstream that has none accepted, as they are on first sight. It
// never replaces what was accepted, and gate never calls it.
func (a *app) acceptNew(ctx context.Context, project *source.Project, keep bool) {
	for _, spec := range project.Upstreams() {
		if err := a.acceptFirst(ctx, project, spec, keep); err != nil {
			a.err.Lines("", err.Error())
		}
	}
}

func (a *app) acceptFirst(ctx context.Context, project *source.Project, spec bundle.Upstream, keep bool) error {
	path := upstream.File(spec.Name)
	if project.File(path) != nil {
		return nil
	}
	_, file, err := a.fetchTools(ctx, project, spec)
	if err != nil {
		return err
	}
	if project.Add(path, file); !keep {
		return nil
	}
	if err = writeFile(a.path(path), file); err == nil {
		a.err.Line("Accepted the tools of upstream %s into %s; review it and commit it.", spec.Name, path)
	}
	return err
}

func (a *app) acceptCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "accept [UPSTREAM...]",
		Short: "Accept the tools of upstream MCP servers as they are now",
		RunE: func(cmd *cobra.Command, names []string) error {
			project, err := a.collect(cmd.Context(), a.dir)
			if err != nil {
				return err
			}
			specs, changes := map[string]bundle.Upstream{}, map[string][]string{}
			for _, spec := range project.Upstreams() {
				specs[spec.Name] = spec
			}
			if len(names) == 0 {
				if names = slices.Sorted(maps.Keys(specs)); len(names) == 0 {
					return errors.New("shipyard.yaml names no upstream with a url or an app")
				}
			}
			for _, name := range names {
				if _, ok := specs[name]; !ok {
					return fmt.Errorf("unknown upstream %q%s", name, suggest.Hint(name, slices.Collect(maps.Keys(specs))))
				}
				if changes[name], err = a.accept(cmd.Context(), project, specs[name]); err != nil {
					return &exit{exitInconclusive, err}
				}
			}
			if a.json {
				return report.WriteJSON(os.Stdout, map[string]any{"changes": changes})
			}
			for _, name := range names {
				a.out.Line("%s: %s", upstream.File(name), report.Count(len(changes[name]), "change", "changes"))
				for _, change := range changes[name] {
					a.out.Line("  %s", change)
				}
			}
			a.out.Line("Review any change with git diff, then export or deploy again.")
			return nil
		},
	}
}

func (a *app) accept(ctx context.Context, project *source.Project, spec bundle.Upstream) ([]string, error) {
	now, file, err := a.fetchTools(ctx, project, spec)
	if err != nil {
		return nil, err
	}
	before, _ := upstream.ParseAccepted(project.File(upstream.File(spec.Name))) // A broken file is replaced.
	changes := []string{}
	for _, name := range slices.Sorted(maps.Keys(now)) {
		if was, known := before[name]; !known && now[name] != `""` {
			changes = append(changes, "added "+name)
		} else if known && was != now[name] {
			changes = append(changes, "changed "+name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(before)) {
		if now[name] == "" {
			changes = append(changes, "removed "+name)
		}
	}
	return changes, writeFile(a.path(upstream.File(spec.Name)), file)
}
