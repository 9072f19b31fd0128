package cli

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/services/registry"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/stack"
)

// stream names standard input or output in place of a file.
const stream = "-"

func (a *app) backupCommand() *cobra.Command {
	return a.operator("backup FILE", "Save the records, bundles and keys, while the server runs or not", named("one file, or -"), func(ctx context.Context, cfg stack.Config, args []string) (string, error) {
		if args[0] == stream {
			return "", backUp(ctx, cfg, os.Stdout)
		}
		// It takes its name last, so that a backup which fails does not replace one that did not.
		path := a.path(args[0])
		file, err := os.CreateTemp(filepath.Dir(path), ".backup-")
		if err != nil {
			return "", &exit{exitInvalid, err}
		}
		defer os.Remove(file.Name())
		if err := errors.Join(backUp(ctx, cfg, file), file.Sync(), file.Close()); err != nil {
			return "", err
		}
		return "Saved " + args[0] + ". It holds the keys, so keep it as safe as they are.", os.Rename(file.Name(), path)
	})
}

func backUp(ctx context.Context, cfg stack.Config, out io.Writer) error {
	archive := zip.NewWriter(out)
	err := stack.WithDatabase(ctx, cfg, false, func(url string) error { return registry.Backup(ctx, url, archive) })
	if err == nil {
		err = cfg.Folder().Save(archive, cfg.Keys)
	}
	if err != nil {
		return fmt.Errorf("nothing was saved: %w", err)
	}
	return archive.Close()
}

func (a *app) restoreCommand() *cobra.Command {
	return a.operator("restore FILE", "Fill a new home, or an empty database, from a backup", named("one file, or -"), func(ctx context.Context, cfg stack.Config, args []string) (string, error) {
		path := a.path(args[0])
		if args[0] == stream { // A zip file is read from its end.
			spool, err := os.CreateTemp("", "shipyard-backup-")
			if err != nil {
				return "", err
			}
			path = spool.Name()
			defer os.Remove(path)
			_, err = io.Copy(spool, os.Stdin)
			if err := errors.Join(err, spool.Close()); err != nil {
				return "", fmt.Errorf("copy the backup to %s: %w", path, err)
			}
		}
		archive, err := zip.OpenReader(path)
		if err != nil {
			return "", &exit{exitInvalid, fmt.Errorf("%s cannot be read as a backup: %w", args[0], err)}
		}
		defer archive.Close()
		var unsure int
		err = stack.WithDatabase(ctx, cfg, true, func(url string) (err error) {
			unsure, err = registry.Restore(ctx, url, archive, func() error { return cfg.Folder().Load(archive) })
			return err
		})
		done := "Restored the backup, with its keys in " + cfg.Folder().Path("") + "."
		if unsure > 0 {
			done += " " + report.Count(unsure, "call was", "calls were") + " waiting and may have run since; shipyard approvals lists what to settle."
		}
		return done, err
	})
}
