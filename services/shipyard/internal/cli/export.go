package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/attest"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/modelname"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/reportjson"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/stack"
)

const largestBundle = 48 << 20

var errNotPlain = fmt.Errorf("is not a plain file, or takes the bundle past the limit of %d MiB", largestBundle>>20)

func (a *app) exportCommand() *cobra.Command {
	var flags gateFlags
	var out string
	cmd := &cobra.Command{
		Use:   "export NAME --out DIR",
		Short: "Gate with no server running, and write the bundle with its signed verdict",
		Args:  named("one agent or server"),
		RunE: func(cmd *cobra.Command, args []string) error {
			start := time.Now()
			project, err := a.prepareGate(cmd, &flags, args[0])
			if entries, _ := os.ReadDir(out); err == nil && (out == "" || len(entries) > 0) {
				err = fmt.Errorf("--out must name a new or empty folder, and %q is neither; remove it, or name another", out)
			}
			if err == nil && len(flags.only) > 0 {
				err = errors.New("a bundle is exported only on its whole suite, so leave out --only")
			}
			if err == nil && project.External[args[0]] != "" {
				err = errExternal(args[0])
			}
			if err != nil {
				return err
			}
			a.acceptNew(cmd.Context(), project, true)
			request := flags.request(args[0])
			request.ToShip = true
			return a.withStack(cmd.Context(), flags.concurrency, func(ctx context.Context, api apiclient.API) error {
				id, outcome, err := a.gate(ctx, api, project, request)
				if err == nil && outcome.GetVerdict() == gatev1.Verdict_VERDICT_PASSED {
					err = writeBundle(ctx, api, id, out)
				}
				if err != nil {
					return err
				}
				if err = a.conclude(outcome, &flags, start); err == nil && !a.json {
					a.out.Line("Wrote the bundle to %s. %s", out, useOf(outcome, out))
				}
				return err
			})
		},
	}
	flags.add(cmd)
	cmd.Flags().StringVar(&out, "out", "", "write the bundle to `DIR`, if it passes")
	return cmd
}

func useOf(outcome *gatev1.Report, dir string) string {
	if slices.ContainsFunc(outcome.GetLanes(), func(lane *gatev1.Lane) bool { return !lane.GetFallback() && modelname.IsDummy(lane.GetModel()) }) {
		return "A dummy played, so it can be promoted to a sandbox, and run-bundle will refuse it."
	}
	return "To serve it: shipyard run-bundle " + dir
}

func writeBundle(ctx context.Context, api apiclient.API, gateID, dir string) error {
	response, err := api.GetBundle(ctx, &registryv1.GetBundleRequest{GateId: gateID})
	for _, file := range response.GetFiles() {
		if !filepath.IsLocal(file.GetPath()) {
			return fmt.Errorf("the bundle has a file outside its folder: %s", file.GetPath())
		}
		err = errors.Join(err, writeFile(filepath.Join(dir, file.GetPath()), file.GetContent()))
	}
	return err
}

func readBundle(dir string) (files []*bundlerv1.SourceFile, err error) {
	if dir == "" {
		return nil, errors.New("the bundle's folder is not named")
	}
	folder, size := os.DirFS(dir), int64(0)
	err = fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		if size += info.Size(); size > largestBundle || !info.Mode().IsRegular() {
			return fmt.Errorf("%s %w", path, errNotPlain)
		}
		content, err := fs.ReadFile(folder, path)
		files = append(files, &bundlerv1.SourceFile{Path: path, Content: content})
		return err
	})
	if err == nil && len(files) == 0 {
		err = errors.New("the folder is empty")
	}
	if err != nil {
		return nil, fmt.Errorf("read the bundle in %s: %w", dir, err)
	}
	return files, nil
}

// verifyBundle reads each file once, so what is checked is what is used.
func verifyBundle(ctx context.Context, dir string) (*bundle.Bundle, *gatev1.Report, error) {
	keys, _ := stack.KeysFromEnv() // With no home, only the keys in variables are trusted.
	trusted, trustErr := keys.Trust()
	read, readErr := readBundle(dir)
	if errors.Is(readErr, errNotPlain) {
		readErr = &exit{exitBlocked, readErr}
	}
	if err := cmp.Or(trustErr, readErr); err != nil {
		return nil, nil, err
	}
	files := bundle.Files{}
	for _, file := range read {
		files[file.GetPath()] = file.GetContent()
	}
	b, outcome, err := attest.Verify(ctx, trusted, files)
	if err != nil {
		return nil, nil, &exit{exitBlocked, err}
	}
	return b, outcome, nil
}

func (a *app) verifyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "verify DIR",
		Short: "Check that a bundle is unchanged, and that a trusted key says it passed",
		Args:  named("one bundle's folder"),
		RunE: func(cmd *cobra.Command, args []string) error {
			b, outcome, err := verifyBundle(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if a.json {
				return report.WriteJSON(os.Stdout, reportjson.OfGate(outcome, 0))
			}
			a.out.Line("%s is unchanged, and PASSED its whole suite: %s", b.Server.Name, outcome.GetBundleDigest())
			for _, agent := range b.Agents {
				a.out.Line("  %s was played by %s", agent.Name, report.ModelLabel(agent.Models[0].Name))
			}
			return nil
		},
	}
}
