// Package pgdump has Postgres's own programs turn a database or an archive into plain SQL.
package pgdump

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg"
)

var keywordPassword = lazy.Regexp(`(^|\s)password\s*=\s*('(\\.|[^'\\])*'|\S*)`)

// withoutPassword keeps the password off a command line, where other users could read it.
func withoutPassword(address string) string {
	u, err := url.Parse(address)
	if err != nil || u.Scheme == "" {
		return keywordPassword().ReplaceAllString(address, "")
	}
	if u.User != nil {
		u.User = url.User(u.User.Username())
	}
	isPassword := func(pair string) bool { return strings.HasPrefix(pair, "password=") }
	u.RawQuery = strings.Join(slices.DeleteFunc(strings.Split(u.RawQuery, "&"), isPassword), "&")
	return u.String()
}

// ofTheServer leaves out what belongs to the server around a database.
var ofTheServer = []string{"--no-subscriptions", "--no-publications", "--no-tablespaces", "--no-security-labels"}

// Dump writes the database that conn has reached at address.
func Dump(ctx context.Context, to io.Writer, conn *pgx.Conn, address string, options ...string) error {
	var major int
	if err := conn.QueryRow(ctx, "select current_setting('server_version_num')::int / 10000").Scan(&major); err != nil {
		return err
	}
	program, err := localpg.FindClient(ctx, "pg_dump", major)
	if err != nil {
		return err
	}
	fixed := []string{"--no-password", "--encoding=UTF8", "--lock-wait-timeout=30s", "--dbname=" + withoutPassword(address)}
	dump := exec.CommandContext(ctx, program, slices.Concat(fixed, ofTheServer, options)...)
	dump.Env = append(os.Environ(), "PGPASSWORD="+conn.Config().Password)
	return run(dump, to)
}

// Restore writes a dump of the custom, tar or directory format. It connects to nothing.
func Restore(ctx context.Context, to io.Writer, archive string) error {
	program, err := localpg.FindNewestClient(ctx, "pg_restore")
	if err != nil {
		return err
	}
	return run(
		exec.CommandContext(ctx, program, slices.Concat(ofTheServer, []string{"--create", "--file=-", "--", archive})...),
		to,
	)
}

func run(cmd *exec.Cmd, to io.Writer) error {
	var complaints bytes.Buffer
	cmd.Stdout, cmd.Stderr = to, &complaints
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd.Path, err, strings.TrimSpace(complaints.String()))
	}
	return nil
}
