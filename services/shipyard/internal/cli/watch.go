package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/source"
)

const watchEvery = 300 * time.Millisecond

// stamp changes when a file of the folder is saved. It reads none.
func stamp(dir string) string {
	var all strings.Builder
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != dir &&
			(strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		if err == nil && !entry.IsDir() {
			if info, err := entry.Info(); err == nil {
				fmt.Fprintln(&all, path, info.Size(), info.ModTime().UnixNano())
			}
		}
		return nil
	})
	return all.String()
}

func digestsOf(project *source.Project) map[string]string {
	digests := map[string]string{}
	for digest, path := range project.Paths {
		digests[path] = digest
	}
	for _, file := range project.GetFiles() {
		digests[file.GetPath()] = blobs.Digest(file.GetContent())
	}
	return digests
}

// affected returns the scenario files that changed, or says that everything has to be played.
func affected(before, now map[string]string, name string) (files []string, all bool) {
	isAgent := slices.ContainsFunc(
		slices.Collect(maps.Keys(now)),
		func(path string) bool { return strings.HasPrefix(path, "agents/"+name+"/") },
	)
	for _, path := range slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(now))) {
		switch parts := strings.Split(path, "/"); {
		case before[path] == now[path], isAgent && parts[0] == "agents" && len(parts) > 2 && parts[1] != name:
		case parts[0] == "packs", parts[0] == "agents" && len(parts) > 3 && parts[2] == "scenarios":
			files = append(files, path)
		default:
			return nil, true
		}
	}
	return files, before == nil
}

// watchFiles gates until it is interrupted.
func (a *app) watchFiles(ctx context.Context, api apiclient.API, cmd *cobra.Command, flags *gateFlags, name string) error {
	var played map[string]string
	for seen := ""; ctx.Err() == nil; time.Sleep(watchEvery) {
		now := stamp(a.dir)
		if now == seen {
			continue
		}
		seen = now
		project, err := a.collect(cmd.Context(), a.dir)
		if err == nil {
			files, all := affected(played, digestsOf(project), name)
			if !all && len(files) == 0 {
				continue
			}
			played, err = digestsOf(project), a.playAgain(ctx, api, cmd, flags, name, files)
		}
		end, reported := errors.AsType[*exit](err)
		broke := err != nil && (!reported || end.cause != nil)
		if broke && ctx.Err() == nil {
			a.err.Lines("shipyard: ", (&exit{cause: err}).Error())
		}
		if broke || reported && end.code == exitInvalid {
			delete(played, "shipyard.yaml") // Nothing was played, so the next change plays everything.
		}
		a.err.Line("Watching for changes.")
	}
	return ctx.Err()
}

func (a *app) playAgain(
	ctx context.Context,
	api apiclient.API,
	cmd *cobra.Command,
	flags *gateFlags,
	name string,
	files []string,
) error {
	start := time.Now()
	project, err := a.prepareGate(cmd, flags, name)
	if err != nil {
		return err
	}
	request := flags.request(name)
	request.OnlyFiles = files
	_, outcome, err := a.gate(ctx, api, project, request)
	if err != nil || len(files) > 0 && len(outcome.GetLanes()) == 0 {
		return err
	}
	return a.conclude(outcome, flags, start)
}
