package localpg

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// testConfig has a home under a folder that only its owner can enter, as mktemp -d makes.
func testConfig(t testing.TB) Config {
	t.Helper()
	cache, err := os.UserCacheDir()
	must(t, err)
	closed := t.TempDir()
	must(t, os.Chmod(closed, 0o700))
	return Config{Home: filepath.Join(closed, "it's a $home"), Cache: filepath.Join(cache, "shipyard")}
}

func startServer(t testing.TB, cfg Config) *Server {
	t.Helper()
	server, err := Start(t.Context(), cfg)
	must(t, err)
	t.Cleanup(func() { _ = server.Stop() })
	return server
}

func connect(t testing.TB, url string) *pgx.Conn {
	t.Helper()
	conn, err := pgx.Connect(t.Context(), url)
	must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

func query[T any](t testing.TB, conn *pgx.Conn, sql string) T {
	t.Helper()
	var value T
	must(t, conn.QueryRow(t.Context(), sql).Scan(&value))
	return value
}

func TestServerIsPrivateAndIgnoresTheEnvironment(t *testing.T) {
	for name, value := range map[string]string{
		"PGDATA": "/nowhere", "PGPORT": "1", "PGDATESTYLE": "German", "PGOPTIONS": "-c jit=on",
		"PGSSLMODE": "require", "PGCHANNELBINDING": "require", "TZ": "Asia/Tokyo", "LC_ALL": "xx_XX",
	} {
		t.Setenv(name, value)
	}
	cfg := testConfig(t)
	server := startServer(t, cfg)
	conn := connect(t, server.URL())
	for sql, want := range map[string]string{
		"show listen_addresses": "",
		"show timezone":         "UTC",
		"show datestyle":        "ISO, MDY",
		"show jit":              "off",
		"select upper('é')":     "É",
		"select string_agg(distinct auth_method, ',') from pg_hba_file_rules": "scram-sha-256",
	} {
		if got := query[string](t, conn, sql); got != want {
			t.Errorf("%s = %q, want %q", sql, got, want)
		}
	}
	for _, path := range []string{conn.Config().Host, server.Dir(), server.cluster.path(passwordFile), filepath.Dir(cfg.Home)} {
		info, err := os.Stat(path)
		must(t, err)
		if info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v, want it closed to others", path, info.Mode())
		}
	}
}

func TestClusterIsKeptOnlyWhileItCanBeTrusted(t *testing.T) {
	for name, tc := range map[string]struct {
		meanwhile func(c *cluster) error
		kept      bool
	}{
		"a clean stop keeps it": {func(*cluster) error { return nil }, true},
		"a stale pid file keeps it": {func(c *cluster) error {
			return os.WriteFile(c.path(pidFile), []byte("1\n\n\n\n\n\n\nready\n"), 0o600)
		}, true},
		"a reboot wipes it": {func(c *cluster) error {
			boot, err := bootID()
			return errors.Join(err, os.WriteFile(c.path(stampFile), []byte(strings.Replace(c.stamp, boot, "earlier", 1)), 0o600))
		}, false},
		"an unfinished initdb wipes it": {func(c *cluster) error { return os.Remove(c.path(stampFile)) }, false},
		"damage wipes it":               {func(c *cluster) error { return os.Truncate(c.path("data/global/pg_control"), 0) }, false},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cfg := testConfig(t)
			first := startServer(t, cfg)
			_, err := connect(t, first.URL()).Exec(t.Context(), "create table marker ()")
			must(t, err)
			must(t, os.WriteFile(filepath.Join(first.Dir(), "marker"), nil, 0o600))
			must(t, first.Stop())
			must(t, tc.meanwhile(first.cluster))

			second := startServer(t, cfg)
			if second.Dir() != first.Dir() {
				t.Errorf("moved from %s to %s", first.Dir(), second.Dir())
			}
			table := query[bool](t, connect(t, second.URL()), "select to_regclass('marker') is not null")
			if file := exists(filepath.Join(second.Dir(), "marker")); table != tc.kept || file != tc.kept {
				t.Errorf("table kept = %v, file kept = %v, want both %v", table, file, tc.kept)
			}
		})
	}
}

func TestTwoServersShareAHome(t *testing.T) {
	t.Parallel()
	cfg := testConfig(t)
	first, second := startServer(t, cfg), startServer(t, cfg)
	if first.Dir() == second.Dir() {
		t.Errorf("both hold %s", first.Dir())
	}
	for _, server := range []*Server{first, second} {
		_, err := connect(t, server.URL()).Exec(t.Context(), "create table mine ()")
		must(t, err)
	}
}

func TestOneTransactionCanCreateThousandsOfTables(t *testing.T) {
	t.Parallel()
	_, err := connect(t, startServer(t, testConfig(t)).URL()).Exec(t.Context(), `do $$ begin
		for i in 1..3000 loop execute format('create table t%s (id serial primary key)', i); end loop;
	end $$`)
	must(t, err)
}

func TestCancelledStartFreesItsCluster(t *testing.T) {
	t.Parallel()
	cfg := testConfig(t)
	_, err := Locate(t.Context(), cfg)
	must(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cancelling := cfg
	cancelling.Progress = func(string) { cancel() }
	if _, err := Start(ctx, cancelling); !errors.Is(err, context.Canceled) {
		t.Fatalf("Start = %v, want it cancelled", err)
	}
	if dir := startServer(t, cfg).cluster.dir; !strings.HasSuffix(dir, "-0") {
		t.Errorf("the next start took %s, want the first folder", dir)
	}
}

func BenchmarkWarmStartAndStop(b *testing.B) {
	cfg := testConfig(b)
	must(b, startServer(b, cfg).Stop())
	for b.Loop() {
		server := startServer(b, cfg)
		connect(b, server.URL())
		must(b, server.Stop())
	}
}

func BenchmarkColdStartAndStop(b *testing.B) {
	for b.Loop() {
		must(b, startServer(b, testConfig(b)).Stop())
	}
}
