package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/project/yamlstream"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/source"
)

func push(ctx context.Context, api apiclient.API, project *source.Project) ([]*gatev1.Problem, error) {
	request := &gatev1.GateRequest{}
	if err := upload(ctx, api, project, request); err != nil {
		return nil, err
	}
	response, err := api.PushProject(
		ctx,
		&registryv1.PushProjectRequest{Project: request.GetProject(), SourceDigest: request.GetSourceDigest()},
	)
	return response.GetProblems(), err
}

func (a *app) pushCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "push",
		Short: "Give the server the project's files, and change no live version",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			project, err := a.collect(cmd.Context(), a.dir)
			if err != nil {
				return err
			}
			a.acceptNew(cmd.Context(), project, true)
			return a.withServer(cmd.Context(), func(ctx context.Context, api apiclient.API) error {
				problems, err := push(ctx, api, project)
				if len(problems) > 0 {
					return a.reject(problems, project, " Nothing was pushed.")
				}
				if err != nil {
					return err
				}
				return a.listAgents(ctx, api, &registryv1.ListAgentsRequest{Project: project.Name()}, "Pushed "+project.Name()+".")
			})
		},
	}
}

func (a *app) pullCommand() *cobra.Command {
	var force bool
	cmd := &cobra.Command{
		Use:   "pull",
		Short: "Write the agents, servers, tools and documents that were made through the API into the project's folder",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			project, err := a.collect(cmd.Context(), a.dir)
			if err != nil {
				return err
			}
			return a.withServer(
				cmd.Context(),
				func(ctx context.Context, api apiclient.API) error { return a.pull(ctx, api, project.Name(), force) },
			)
		},
	}
	cmd.Flags().
		BoolVar(&force, "force", false, "replace files that were changed here too, and remove scenarios that the server's agent has dropped")
	return cmd
}

// replaceable reports whether the folder's text is the server's, or one that the server's was edited from.
func replaceable(mine []byte, theirs *bundlerv1.SourceFile, bases []*registryv1.FileBase) bool {
	digest := yamlstream.Digest(mine)
	return digest == yamlstream.Digest(theirs.GetContent()) ||
		slices.ContainsFunc(bases, func(base *registryv1.FileBase) bool {
			return base.GetPath() == theirs.GetPath() && base.GetDigest() == digest
		})
}

func (a *app) pull(ctx context.Context, api apiclient.API, project string, force bool) error {
	response, err := api.PullAgents(ctx, &registryv1.PullAgentsRequest{Project: project})
	if err != nil {
		return err
	}
	written, removed := []string{}, []string{}
	for _, path := range response.GetRemoved() {
		if _, err := os.Lstat(a.path(path)); err != nil || !filepath.IsLocal(path) {
			continue
		}
		mine, err := os.ReadFile(a.path(path))
		if !force && (err != nil || !replaceable(mine, &bundlerv1.SourceFile{Path: path}, response.GetBases())) {
			return &exit{
				exitInvalid,
				fmt.Errorf("%s is not in the server's copy of its agent, so nothing was written; --force removes it", path),
			}
		}
		removed = append(removed, path)
	}
	for _, file := range response.GetFiles() {
		if !filepath.IsLocal(file.GetPath()) {
			return fmt.Errorf("the server sent a file outside the project: %s", file.GetPath())
		}
		if mine, err := os.ReadFile(a.path(file.GetPath())); err == nil && !force &&
			!replaceable(mine, file, response.GetBases()) {
			return &exit{
				exitInvalid,
				fmt.Errorf("%s was changed both here and on the server, so nothing was written; --force replaces it", file.GetPath()),
			}
		}
	}
	for _, file := range response.GetFiles() {
		if err := writeFile(a.path(file.GetPath()), file.GetContent()); err != nil {
			return err
		}
		written = append(written, file.GetPath())
	}
	for _, path := range removed {
		if err := os.Remove(a.path(path)); err != nil {
			return err
		}
	}
	// Only now may a deploy from the folder replace them.
	if _, err := api.PullAgents(ctx, &registryv1.PullAgentsRequest{Project: project, Written: response.GetFiles()}); err != nil {
		return err
	}
	for _, path := range response.GetWithheld() {
		a.err.Line("%s is in conflict and was not pulled; open it in the dashboard's editor, and choose which text to keep.", path)
	}
	if a.json {
		return report.WriteJSON(os.Stdout, map[string]any{"files": written, "removed": removed})
	}
	for _, path := range written {
		a.out.Line("  %s", path)
	}
	for _, path := range removed {
		a.out.Line("  %s (removed)", path)
	}
	a.out.Line("Pulled %s.", report.Count(len(written), "file", "files"))
	return nil
}
