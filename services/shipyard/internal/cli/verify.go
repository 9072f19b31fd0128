package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/bundle/attest"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/stack"
)

const largestBundle = 48 << 20

var errNotPlain = fmt.Errorf("is not a plain file, or takes the bundle past the limit of %d MiB", largestBundle>>20)

func readBundle(dir string) (files []*bundlerv1.SourceFile, err error) {
	if dir == "" {
		return nil, errors.New("the bundle's folder is not named")
	}
	folder, size := os.DirFS(dir), int64(0)
	err = fs.WalkDir(folder, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path == bundle.CodeFolder {
			return fs.SkipDir // It goes by digests of its own, and may have a runtime in it.
		}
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
	if err == nil {
		err = checkCode(dir, b)
	}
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
			for _, line := range reportjson.WhatRan(outcome) {
				a.out.Line("  %s", line)
			}
			return nil
		},
	}
}
