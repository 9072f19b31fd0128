package loader

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/localpg"
)

const ownerRole = "shipyard_test_owner"

// One cluster serves all tests, as it serves many projects: each finds the others' roles.
var clusterURL string

func TestMain(m *testing.M) {
	home, err := os.MkdirTemp("", "loader")
	if err != nil {
		log.Fatal(err)
	}
	cache, _ := os.UserCacheDir()
	server, err := localpg.Start(context.Background(), localpg.Config{Home: home, Cache: filepath.Join(cache, "shipyard")})
	if err != nil {
		log.Fatal(err)
	}
	clusterURL = server.URL()
	m.Run()
	if err := errors.Join(server.Stop(), os.RemoveAll(home)); err != nil {
		log.Fatal(err)
	}
}

// newTarget makes an empty database, set up as the twin pool does it. Tests share the cluster's
// roles, so they do not run in parallel.
func newTarget(t testing.TB) Target {
	t.Helper()
	cfg, err := pgx.ParseConfig(clusterURL)
	if err != nil {
		t.Fatal(err)
	}
	connect := func() *pgx.Conn {
		conn, err := pgx.ConnectConfig(t.Context(), cfg)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close(context.Background()) })
		return conn
	}
	cluster, name := connect(), "load_"+strings.ToLower(rand.Text())
	if query(t, cluster, "select to_regrole('"+ownerRole+"') is null") == "t" {
		query(
			t,
			cluster,
			"create role "+ownerRole+" login bypassrls password 'test'; alter role "+ownerRole+" set track_functions = 'all'",
		)
	}
	query(t, cluster, "create database "+name)
	cfg.Database = name
	admin := connect()
	query(t, admin, "alter schema public owner to "+ownerRole+"; grant create, temp on database "+name+" to "+ownerRole)
	cfg.User, cfg.Password = ownerRole, "test"
	return Target{Admin: admin, Owner: connect(), OwnerRole: ownerRole}
}

// query returns the last result, with | between columns and a space between rows.
func query(t testing.TB, conn *pgx.Conn, sql string) string {
	t.Helper()
	results, err := conn.PgConn().Exec(t.Context(), sql).ReadAll()
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	var rows []string
	for _, row := range results[len(results)-1].Rows {
		values := make([]string, len(row))
		for i, value := range row {
			if values[i] = string(value); value == nil {
				values[i] = "NULL"
			}
		}
		rows = append(rows, strings.Join(values, "|"))
	}
	return strings.Join(rows, " ")
}

func expect(t testing.TB, conn *pgx.Conn, sql, want string) {
	t.Helper()
	if got := query(t, conn, sql); got != want {
		t.Errorf("%s\n got %q\nwant %q", sql, got, want)
	}
}

// files takes paths and contents in turn. A path that starts with "seed" is the seed's.
func files(pairs ...string) []File {
	var all []File
	for i := 0; i < len(pairs); i += 2 {
		file := File{Part: twinv1.Part_PART_SCHEMA, Path: pairs[i], InFolder: strings.Contains(pairs[i], "/")}
		if strings.HasPrefix(file.Path, "seed") {
			file.Part = twinv1.Part_PART_SEED
		}
		file.Open = func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(pairs[i+1])), nil }
		all = append(all, file)
	}
	return all
}

func load(t testing.TB, pairs ...string) (Target, Result) {
	t.Helper()
	target := newTarget(t)
	result, err := Load(t.Context(), target, files(pairs...))
	if err != nil {
		t.Fatal(err)
	}
	return target, result
}

func expectFailure(t testing.TB, err error, place, text string) {
	t.Helper()
	failure, ok := errors.AsType[*Failure](err)
	if !ok || !strings.HasPrefix(failure.Error(), place+": ") || !strings.Contains(failure.Message, text) {
		t.Errorf("got %v, want a failure at %s with %q", err, place, text)
	}
}
