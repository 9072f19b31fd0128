// Package cli is the shipyard command.
package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/status"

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
	dir      string
	json     bool
	out, err *report.Printer
}

// path resolves a name against -C.
func (a *app) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(a.dir, name)
}

// Main runs the command and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop) // A second Ctrl-C ends the process at once.
	setUpLogging()
	a := &app{out: report.NewPrinter(os.Stdout), err: report.NewPrinter(os.Stderr)}
	root := &cobra.Command{
		Use:   "shipyard",
		Short: "Crash-test AI agents on twins of your Postgres database",
		Long: `Shipyard plays scenarios against an agent on twins of your Postgres database, and grades what
the agent did to the data.

Exit codes: 0 done or PASSED; 1 BLOCKED; 2 invalid input; 3 INCONCLUSIVE, or infrastructure failed.`,
		SilenceUsage: true, SilenceErrors: true,
	}
	root.PersistentFlags().StringVarP(&a.dir, "directory", "C", ".", "use the project in `DIR`")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one JSON object")
	root.AddCommand(a.initCommand(), a.validateCommand(), a.gateCommand(), a.demoCommand())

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

func setUpLogging() {
	level := slog.LevelError
	if err := level.UnmarshalText([]byte(strings.ToUpper(os.Getenv("SHIPYARD_LOG")))); err != nil {
		level = slog.LevelError
	}
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level})))
}
