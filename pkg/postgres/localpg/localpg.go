// Package localpg runs a private Postgres server that needs no set-up and never outlives
// the process that started it.
//
// Its cluster is a cache. It is kept between commands for speed, but it is not synced to disk,
// and it is made anew whenever it cannot be trusted, such as after a reboot. A durable one is the exception.
package localpg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strings"
	"sync"
	"time"
)

const (
	superuser = "postgres"
	port      = "5432" // Only names the socket file: the server has no TCP listener.
	// socketParent is not os.TempDir, which can exceed a socket path's limit of about 100 bytes.
	socketParent = "/tmp"
)

var settings = []string{
	"listen_addresses=",
	"port=" + port,
	"fsync=off",
	"synchronous_commit=off",
	"full_page_writes=off",
	"wal_level=minimal",
	"max_wal_senders=0",
	"wal_init_zero=off",
	"wal_writer_flush_after=0", // Or every commit wakes the WAL writer, until that has flushed.
	"min_wal_size=32MB",
	"max_wal_size=256MB",
	"max_logical_replication_workers=0",
	"jit=off",
	"timezone=UTC",
	"lc_messages=C",
	"max_connections=400",
	"max_locks_per_transaction=128", // The pool is shared: about 55,000 locks in all.
	"shared_buffers=32MB",           // Start-up and shutdown take longer as this grows.
	"huge_pages=off",
	"shared_preload_libraries=plpgsql", // Or each session of a twin loads it for the journal.
	"update_process_title=off",
	// Failed statements can hold users' data, so they stay out of the log.
	"log_min_messages=log",
	"log_min_error_statement=panic",
	"log_checkpoints=off",
}

// Config says where a server keeps its files.
type Config struct {
	// Home holds the clusters, under "postgres". Any number of processes may share it.
	Home string
	// Cache holds a downloaded build of Postgres, under "postgres". The default is Home.
	Cache string
	// Progress, if set, is told about slow steps: a download, or making a cluster.
	Progress func(string)
	// Name, if set, asks for the one cluster of that name, rather than any that is free.
	Name string
	// Durable makes a named cluster sync to disk. It is then never made anew.
	Durable bool
}

func (c Config) cache() string { return cmp.Or(c.Cache, c.Home) }

func (c Config) report(format string, args ...any) {
	if c.Progress != nil {
		c.Progress(fmt.Sprintf(format, args...))
	}
}

// Server is a running Postgres, on a cluster that no other process uses.
type Server struct {
	cluster      *cluster
	process      *process
	url, sockets string
	stop         func() error
}

// Start returns once the server accepts connections. ctx bounds the start alone:
// the server runs until Stop, or until this process ends.
func Start(ctx context.Context, cfg Config) (*Server, error) {
	server, err := start(ctx, cfg)
	if err != nil {
		return nil, fmt.Errorf("start the local Postgres: %w", err)
	}
	return server, nil
}

func start(ctx context.Context, cfg Config) (*Server, error) {
	if cfg.Home == "" {
		return nil, errors.New("no home folder was given")
	}
	owner := serverAccount()
	build, err := locate(ctx, cfg, owner)
	if err != nil {
		return nil, err
	}
	c, err := claimCluster(ctx, cfg, build, owner)
	if err != nil {
		return nil, err
	}
	server, err := reuseOrCreate(ctx, cfg, c)
	if err != nil {
		return nil, errors.Join(err, c.release())
	}
	return server, nil
}

func reuseOrCreate(ctx context.Context, cfg Config, c *cluster) (*Server, error) {
	if stamp, err := os.ReadFile(c.path(stampFile)); c.durable && !errors.Is(err, fs.ErrNotExist) {
		if err := errors.Join(err, c.adopt(ctx, string(stamp))); err != nil {
			return nil, err
		}
		return serve(ctx, c)
	}
	if c.trusted() {
		if server, err := serve(ctx, c); err == nil || ctx.Err() != nil {
			return server, err
		}
	}
	cfg.report("Setting up a local Postgres %d in %s", c.build.major, c.dir)
	if err := c.create(ctx); err != nil {
		return nil, err
	}
	return serve(ctx, c)
}

func serve(ctx context.Context, c *cluster) (*Server, error) {
	password, err := os.ReadFile(c.path(passwordFile))
	if err != nil {
		return nil, err
	}
	sockets, err := os.MkdirTemp(socketParent, "shipyard-pg-")
	if err != nil {
		return nil, err
	}
	s := &Server{cluster: c, url: connectionURL(sockets, string(password)), sockets: sockets}
	if s.process, err = launch(ctx, c, sockets); err != nil {
		return nil, err
	}
	s.stop = sync.OnceValue(func() error { return errors.Join(s.process.stop(), c.release()) })
	return s, nil
}

// Restart starts a server that has ended again, at the same URL. It must not overlap Done or Stop.
func (s *Server) Restart(ctx context.Context) error {
	if err := os.Mkdir(s.sockets, 0o700); err != nil {
		return err
	}
	p, err := launch(ctx, s.cluster, s.sockets)
	if err == nil {
		s.process = p
	}
	return err
}

// launch takes over an empty folder for the socket, which goes when Postgres ends.
func launch(ctx context.Context, c *cluster, sockets string) (*process, error) {
	// Every process of a server holds the cluster's lock, so the pid file can only be stale.
	if err := errors.Join(os.RemoveAll(c.path(pidFile)), c.owner.give(sockets)); err != nil {
		return nil, errors.Join(err, os.Remove(sockets))
	}
	args := []string{"-D", c.serverPath(dataDir), "-k", sockets}
	for _, setting := range settings {
		args = append(args, "-c", setting)
	}
	if c.durable {
		args = append(
			args,
			"-c",
			"fsync=on",
			"-c",
			"synchronous_commit=on",
			"-c",
			"full_page_writes=on",
			"-c",
			"wal_init_zero=on",
			"-c",
			"shared_buffers=128MB",
			"-c",
			"max_connections=100",
		)
	}
	if c.build.major >= 18 {
		args = append(args, "-c", "io_method=sync") // No I/O workers to start and stop.
	}
	p, err := spawn(c, sockets, "postgres", args...)
	if err != nil {
		return nil, errors.Join(err, os.Remove(sockets))
	}
	if err := awaitReady(ctx, c, p); err != nil {
		_ = p.stop() // Its exit status adds nothing to err.
		return nil, err
	}
	return p, nil
}

// awaitReady reads the status in the server's pid file, which is cheaper than trying to connect.
func awaitReady(ctx context.Context, c *cluster, p *process) error {
	const statusLine = 7
	ctx, cancel := context.WithTimeoutCause(ctx, 2*time.Minute, errors.New("postgres was not ready in two minutes"))
	defer cancel()
	tick := time.NewTicker(time.Millisecond)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-p.done:
			return cmp.Or(p.err, errors.New("postgres was shut down before it was ready"))
		case <-tick.C:
		}
		text, _ := os.ReadFile(c.path(pidFile)) // Absent at first.
		if lines := strings.Split(string(text), "\n"); len(lines) > statusLine &&
			strings.HasPrefix(lines[statusLine], "ready") {
			return nil
		}
	}
}

// connectionURL spells out defaults, so that PGPORT and the like do not fill them in.
func connectionURL(sockets, password string) string {
	query := url.Values{
		"host":                 {sockets},
		"port":                 {port},
		"sslmode":              {"disable"},
		"channel_binding":      {"disable"},
		"target_session_attrs": {"any"},
		"options":              {""},
	}
	u := url.URL{Scheme: "postgres", User: url.UserPassword(superuser, password), Path: "/postgres", RawQuery: query.Encode()}
	return u.String()
}

// URL connects pgx or psql to the database "postgres" as the superuser. It holds the password.
func (s *Server) URL() string { return s.url }

// Dir is a private folder for state that must stay in step with the cluster: it is kept and
// wiped together with it. No other process uses it until Stop.
func (s *Server) Dir() string { return s.cluster.path(privateDir) }

// Done is closed when the server has ended, for any reason. Stop then tells why.
func (s *Server) Done() <-chan struct{} { return s.process.done }

// Stop ends open sessions, and returns once every process of the server is gone.
// It may be called more than once.
func (s *Server) Stop() error { return s.stop() }
