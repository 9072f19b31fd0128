package cli

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/services/registry"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/keys"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/stack"
)

// stream names standard input or output in place of a file.
const stream = "-"

func (a *app) backupCommand() *cobra.Command {
	return a.operator(
		"backup FILE",
		"Save the records, bundles and keys, while the server runs or not",
		named("one file, or -"),
		func(ctx context.Context, cfg stack.Config, args []string) (string, error) {
			if args[0] == stream {
				return "", backUp(ctx, cfg, os.Stdout)
			}
			// It takes its name last, so that a backup which fails does not replace one that did not.
			path := a.path(args[0])
			if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
				return "", &exit{
					exitInvalid,
					fmt.Errorf("%s is not a plain file; name the file to write, or - for standard output", args[0]),
				}
			}
			file, err := renameio.TempFile(filepath.Dir(path), path)
			if err != nil {
				return "", &exit{exitInvalid, fmt.Errorf("no file can be made in %s: %w", filepath.Dir(path), errors.Unwrap(err))}
			}
			defer func() { _ = file.Cleanup() }()
			if err := backUp(ctx, cfg, file); err != nil {
				return "", err
			}
			return "Saved " + args[0] + ". It holds the keys, so keep it as safe as they are.", file.CloseAtomicallyReplace()
		},
	)
}

func backUp(ctx context.Context, cfg stack.Config, out io.Writer) error {
	archive := zip.NewWriter(out)
	folder := cfg.Folder()
	if err := stack.WithDatabase(ctx, cfg, false, func(url string) error {
		return folder.Save(archive, cfg.Keys, func() error { return registry.Backup(ctx, url, folder.Ring(keys.Data), archive) })
	}); err != nil {
		return fmt.Errorf("nothing was saved: %w", folder.Advise(err))
	}
	return archive.Close()
}

func (a *app) restoreCommand() *cobra.Command {
	return a.operator(
		"restore FILE",
		"Fill a new home, or an empty database, from a backup",
		named("one file, or -"),
		func(ctx context.Context, cfg stack.Config, args []string) (string, error) {
			path, name := a.path(args[0]), args[0]
			if name == stream { // A zip file is read from its end.
				spool, err := os.CreateTemp("", "shipyard-backup-")
				if err != nil {
					return "", err
				}
				path, name = spool.Name(), "standard input"
				defer os.Remove(path)
				_, err = io.Copy(spool, os.Stdin)
				if err := errors.Join(err, spool.Close()); err != nil {
					return "", fmt.Errorf("copy the backup to %s: %w", path, err)
				}
			}
			archive, err := zip.OpenReader(path)
			if errors.Is(err, zip.ErrFormat) {
				err = errors.New("it is cut short, or is not a zip file")
			}
			if err != nil {
				return "", &exit{exitInvalid, fmt.Errorf("%s cannot be read as a backup: %w", name, err)}
			}
			defer archive.Close()
			var unsure int
			var aside []string
			err = stack.WithDatabase(ctx, cfg, true, func(url string) (err error) {
				unsure, err = registry.Restore(ctx, url, archive, func() (err error) {
					aside, err = cfg.Folder().Load(archive)
					return err
				})
				return err
			})
			done := "Restored the backup, with its keys in " + cfg.Folder().Path("") + "."
			if len(aside) > 0 {
				done += " Those that they replace are kept as " + strings.Join(aside, ", ") + "."
			}
			if unsure > 0 {
				done += " " + report.Count(unsure, "call was", "calls were") +
					" waiting and may have run since; shipyard approvals lists what to settle."
			}
			return done, err
		},
	)
}
