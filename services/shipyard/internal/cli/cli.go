// Package cli is the shipyard command.
package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/infra/version"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/observe"
	"github.com/shipyard-dev/shipyard/services/shipyard/internal/report"
)

// The exit codes.
const (
	exitDone         = 0
	exitBlocked      = 1
	exitInvalid      = 2
	exitInconclusive = 3
	exitInterrupted  = 130
)

// An exit ends the command with a code. Its cause is nil if it has been reported.
type exit struct {
	code  int
	cause error
}

func (e *exit) Error() string {
	if e.cause == nil {
		return ""
	}
	return status.Convert(e.cause).Message()
}

// An app is what every command shares.
type app struct {
	dir     string
	project string
	json    bool
	// rehearsal keeps the command apart from the failures that the home remembers.
	rehearsal bool
	out, err  *report.Printer
}

// path resolves a name against -C.
func (a *app) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(a.dir, name)
}

// remote is a command that works on a server.
func (a *app) remote(
	use, short string,
	args cobra.PositionalArgs,
	do func(context.Context, apiclient.API, []string) error,
) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: args, RunE: func(cmd *cobra.Command, args []string) error {
		return a.withServer(cmd.Context(), func(ctx context.Context, api apiclient.API) error { return do(ctx, api, args) })
	}}
}

// listing is a command that lists, by itself or as its subcommand list.
func (a *app) listing(use, short string, list work, addFlags func(*cobra.Command)) *cobra.Command {
	do := func(ctx context.Context, api apiclient.API, _ []string) error { return list(ctx, api) }
	cmd, explicit := a.remote(use, short, cobra.NoArgs, do),
		a.remote("list", "The same as "+use+" by itself", cobra.NoArgs, do)
	addFlags(cmd)
	addFlags(explicit)
	cmd.AddCommand(explicit)
	return cmd
}

// group has only subcommands, so that a misspelt one is an error.
func group(use, short string) *cobra.Command {
	return &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return errors.New("see " + cmd.CommandPath() + " --help for what it can do")
	}}
}

// Main runs the command and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop) // A second Ctrl-C ends the process at once.
	observe.Log(slog.LevelError, "text")
	a := &app{out: report.NewPrinter(os.Stdout), err: report.NewPrinter(os.Stderr)}
	root := &cobra.Command{
		Use:   "shipyard",
		Short: "Crash-test AI agents on twins of your Postgres database",
		Long: `Shipyard plays scenarios against an agent on twins of your Postgres database, and grades what
the agent did to the data.

Exit codes: 0 done or PASSED; 1 BLOCKED, or a check failed; 2 invalid input; 3 INCONCLUSIVE, or infrastructure failed.`,
		Version: version.Describe(), SilenceUsage: true, SilenceErrors: true,
	}
	root.SetVersionTemplate("shipyard {{.Version}}\n")
	root.PersistentFlags().StringVarP(&a.dir, "directory", "C", ".", "use the project in `DIR`")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON object")
	root.PersistentFlags().StringVar(&a.project, "project", "", "on a server, use project `NAME` (default the folder's)")
	cobra.EnableCommandSorting = false
	for _, section := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"With no server:", []*cobra.Command{a.initCommand(), a.dbCommand(), a.journalCommand(), a.demoCommand(), a.validateCommand(), a.checkCommand(), a.exploreCommand(), a.coverageCommand(), a.generateCommand(), a.gateCommand(), a.compareCommand(), a.exportCommand(), a.verifyCommand(), a.runBundleCommand(), a.keyCommand(), a.acceptCommand(), a.toolsCommand(), a.schemasCommand()}},
		{"Images and containers, by themselves or at SHIPYARD_URL:", []*cobra.Command{
			a.imageCommand(), a.runCommand(), a.statusCommand(), a.logsCommand(), a.stopCommand(),
			a.startCommand(), a.deleteCommand(),
			a.targetsCommand(), a.connectCommand(), a.readyCommand(),
		}},
		{"Versions, on a server:", []*cobra.Command{
			a.upCommand(), a.loginCommand(), a.logoutCommand(), a.signInCommand(),
			a.deployCommand(), a.cancelCommand(), a.promoteCommand(), a.rollbackCommand(),
			a.failuresCommand(), a.agentsCommand(), a.versionsCommand(), a.diffCommand(), a.pushCommand(), a.pullCommand(),
			a.knowledgeCommand(),
		}},
		{"Live agents, on a server:", []*cobra.Command{
			a.chatCommand(), a.runsCommand(), a.approvalsCommand(), a.simulateCommand(), a.sandboxCommand(), a.tokensCommand(),
			a.auditCommand(),
		}},
		{"Operating a server:", []*cobra.Command{a.serveCommand(), a.doctorCommand(), a.backupCommand(), a.restoreCommand()}},
	} {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title})
		for _, cmd := range section.commands {
			cmd.GroupID = section.title
			root.AddCommand(cmd)
		}
	}
	a.addCompletions(root)

	err := root.ExecuteContext(ctx)
	if err == nil {
		return exitDone
	}
	// An error without a code is one of usage or input.
	end, ok := errors.AsType[*exit](err)
	if !ok {
		end = &exit{exitInvalid, err}
	}
	if ctx.Err() != nil {
		end = &exit{exitInterrupted, errors.New("interrupted")}
	}
	if end.cause != nil {
		a.err.Lines("shipyard: ", end.Error())
		if a.json {
			_ = report.WriteJSON(os.Stdout, map[string]string{"error": end.Error()}) // It is on standard error too.
		}
	}
	return end.code
}
