package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shipyard-dev/shipyard/pkg/suggest"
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
		a.operator("init", "Make the keys that separate services share, unless they are there", cobra.NoArgs, func(_ context.Context, cfg stack.Config, _ []string) (string, error) {
			return "The keys are in " + cfg.Folder().Path("") + ".", cfg.Folder().Init()
		}),
		a.keyChange("rotate", "Start using a new key, and go on accepting the older ones", rotateKey),
		a.keyChange("retire", "Stop accepting the older keys", retireKeys),
	)
	return cmd
}

// operator is a command that works on the home's files or the database itself, and so needs no token.
func (a *app) operator(use, short string, args cobra.PositionalArgs, do func(context.Context, stack.Config, []string) (done string, err error)) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
		cfg, err := stack.ConfigFromEnv()
		if err != nil {
			return err
		}
		done, err := do(cmd.Context(), cfg, args)
		switch {
		case err != nil:
			return classify(err)
		case done == "": // Standard output has the result itself.
			return nil
		case a.json:
			return report.WriteJSON(os.Stdout, map[string]string{"done": done})
		}
		a.out.Line("%s", done)
		return nil
	}}
}

func (a *app) keyChange(verb, short string, change func(context.Context, stack.Config, string) (string, error)) *cobra.Command {
	cmd := a.operator(verb+" "+strings.Join(keyKinds, "|"), short, named("one kind of key"), func(ctx context.Context, cfg stack.Config, args []string) (string, error) {
		if !slices.Contains(keyKinds, args[0]) {
			return "", &exit{exitInvalid, fmt.Errorf("unknown kind of key %q%s", args[0], suggest.Hint(args[0], keyKinds))}
		}
		return change(ctx, cfg, args[0])
	})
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

func retireKeys(ctx context.Context, cfg stack.Config, kind string) (string, error) {
	done := "Only the newest " + kind + " key is accepted now."
	switch kind {
	case "signing":
		return done, cfg.Keys.Retire()
	case "data":
		if err := stack.WithDatabase(ctx, cfg, false, func(url string) error { return registry.Reseal(ctx, url, cfg.Folder().Ring(keys.Data)) }); err != nil {
			return "", fmt.Errorf("no key was retired: %w", err)
		}
	}
	return done, cfg.Folder().Retire(kind + ".key")
}
