package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
	"github.com/shipyard-dev/shipyard/services/registry"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/keys"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/stack"
)

var keyKinds = []string{"signing", "data", "cluster"}

func (a *app) keyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "key",
		Short: "Print the public half of the signing key, for SHIPYARD_TRUSTED_KEY; make and rotate keys",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			keys, err := stack.KeysFromEnv()
			if err != nil {
				return err
			}
			public, err := keys.PublicPEM()
			if err == nil && a.json {
				return report.WriteJSON(os.Stdout, map[string]string{"public_key": string(public)})
			}
			if err == nil {
				_, err = os.Stdout.Write(public)
			}
			return err
		},
	}
	cmd.AddCommand(
		a.operator(
			"init",
			"Make the keys that separate services share, unless they are there",
			cobra.NoArgs,
			func(_ context.Context, cfg stack.Config, _ []string) (string, error) {
				return "The keys are in " + cfg.Folder().Path("") + ".", cfg.Folder().Init()
			},
		),
		a.keyChange("rotate", "Start using a new key, and go on accepting the older ones", rotateKey),
		a.retireCommand(),
	)
	return cmd
}

func (a *app) keyChange(verb, short string, change func(context.Context, stack.Config, string) (string, error)) *cobra.Command {
	cmd := a.operator(
		verb+" "+strings.Join(keyKinds, "|"),
		short,
		named("one kind of key: "+strings.Join(keyKinds, ", ")),
		func(ctx context.Context, cfg stack.Config, args []string) (string, error) {
			if !slices.Contains(keyKinds, args[0]) {
				return "", &exit{exitInvalid, fmt.Errorf("unknown kind of key %q%s", args[0], suggest.Hint(args[0], keyKinds))}
			}
			// In the wrong home, it must not seem that a leaked key has been dealt with.
			if args[0] == "signing" && !cfg.Keys.CanSign() {
				return "", fmt.Errorf("there is no signing key in %s; set SHIPYARD_HOME to the home that has it", cfg.Folder().Path(""))
			}
			return change(ctx, cfg, args[0])
		},
	)
	cmd.ValidArgs = keyKinds
	return cmd
}

func rotateKey(_ context.Context, cfg stack.Config, kind string) (string, error) {
	done := fmt.Sprintf("A new %[1]s key is in use. The older ones are accepted until: shipyard key retire %[1]s", kind)
	if kind == "signing" {
		return done, cfg.Keys.Rotate()
	}
	return done, cfg.Folder().Rotate(kind + ".key")
}

func (a *app) retireCommand() *cobra.Command {
	var erase bool
	cmd := a.keyChange(
		"retire",
		"Stop accepting the older keys",
		func(ctx context.Context, cfg stack.Config, kind string) (string, error) {
			done, folder := "Only the newest "+kind+" key is accepted now.", cfg.Folder()
			switch {
			case erase && kind != "data":
				return "", &exit{exitInvalid, errors.New("--erase-unreadable is only for the data key")}
			case kind == "signing":
				return done, cfg.Keys.Retire()
			case kind == "cluster":
				return done, folder.Retire(keys.Cluster, func() error { return nil })
			}
			var erased int
			if err := folder.Retire(keys.Data, func() error {
				return stack.WithDatabase(ctx, cfg, false, func(url string) (err error) {
					erased, err = registry.Reseal(ctx, url, folder.Ring(keys.Data), erase)
					return err
				})
			}); err != nil {
				return "", fmt.Errorf("no key was retired: %w", folder.Advise(err))
			}
			if erase {
				done += " Erased the content of " + report.Count(erased, "run or call", "runs and calls") + "."
			}
			return done, nil
		},
	)
	cmd.Flags().BoolVar(&erase, "erase-unreadable", false, "erase the conversations that no data key opens, after one is lost")
	return cmd
}
