package localpg

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/infra/secretfile"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgrole"
)

// The contents of a cluster's folder.
const (
	dataDir      = "data"
	pidFile      = "data/postmaster.pid"
	privateDir   = "private"
	passwordFile = "password"
	verifierFile = "verifier"
	stampFile    = "stamp"
	logFile      = "log"
)

// cluster is a folder HOME/postgres/MAJOR-N whose lock this process holds.
type cluster struct {
	dir     string
	handle  *os.File // The open folder, which carries the lock.
	build   build
	owner   account
	durable bool
	stamp   string // What must be unchanged since initdb for the data to be trusted.
}

// ErrInUse means that another process has the named cluster.
var ErrInUse = errors.New("another process is using it")

// namedTries gives the server of a process that was killed ten seconds to end.
const namedTries = 1000

// claimCluster locks the named folder, or else the first that no other command is using.
func claimCluster(ctx context.Context, cfg Config, b build, owner account) (*cluster, error) {
	parent, err := filepath.Abs(filepath.Join(cfg.Home, "postgres"))
	if err != nil {
		return nil, err
	}
	boot, err := bootID()
	if err != nil {
		return nil, fmt.Errorf("read this machine's boot id: %w", err)
	}
	stamp := fmt.Sprintf("boot %s\nbinaries %s\nuser %d\n", boot, b.dir, owner.uid)
	for n := 0; ; n++ {
		dir := filepath.Join(parent, fmt.Sprintf("%d-%d", b.major, n))
		if cfg.Name != "" {
			if dir = filepath.Join(parent, cfg.Name); n == namedTries || ctx.Err() != nil {
				return nil, fmt.Errorf("%s: %w", dir, ErrInUse)
			}
			time.Sleep(time.Duration(min(n, 1)) * 10 * time.Millisecond)
		}
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return nil, err
		}
		handle, err := tryLock(dir)
		if err != nil {
			return nil, err
		}
		if handle != nil {
			return &cluster{dir: dir, handle: handle, build: b, owner: owner, durable: cfg.Durable, stamp: stamp}, nil
		}
	}
}

// tryLock returns the open, locked folder, or nil if someone else holds it.
func tryLock(dir string) (*os.File, error) {
	handle, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(handle.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		_ = handle.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, nil
		}
		return nil, fmt.Errorf("lock %s: %w", dir, err)
	}
	return handle, nil
}

// release unlocks first, because a child that is being forked elsewhere shares the descriptor.
func (c *cluster) release() error {
	return errors.Join(syscall.Flock(int(c.handle.Fd()), syscall.LOCK_UN), c.handle.Close())
}

func (c *cluster) path(name string) string { return filepath.Join(c.dir, name) }

// serverPath is path as the server sees it. Under another account it goes through the
// inherited folder where it can, so that the folders above may stay closed to that account.
func (c *cluster) serverPath(name string) string {
	if c.owner.other && inheritedFolder != "" {
		return filepath.Join(inheritedFolder, name)
	}
	return c.path(name)
}

// trusted reports whether initdb finished, and no reboot can have lost unsynced writes since.
func (c *cluster) trusted() bool {
	stamp, err := os.ReadFile(c.path(stampFile))
	return err == nil && string(stamp) == c.stamp
}

// adopt finds programs that can open a durable cluster, which only its own major version can.
func (c *cluster) adopt(ctx context.Context, stamp string) error {
	version, err := os.ReadFile(c.path(dataDir + "/PG_VERSION"))
	major := strings.TrimSpace(string(version))
	if err != nil || major == strconv.Itoa(c.build.major) {
		return err
	}
	_, rest, _ := strings.Cut(stamp, "binaries ")
	dir, _, _ := strings.Cut(rest, "\n")
	if c.build, err = inspect(ctx, dir, c.owner); err != nil || major != strconv.Itoa(c.build.major) {
		return fmt.Errorf(
			"%s holds data of Postgres %s; set %s to a folder with the programs of that version",
			c.dir,
			major,
			binVariable,
		)
	}
	return nil
}

// create replaces whatever is in the folder with a new cluster. The stamp is removed first
// and written last, so an interrupted run is never trusted.
func (c *cluster) create(ctx context.Context) error {
	for _, name := range []string{stampFile, dataDir, privateDir, passwordFile, verifierFile} {
		if err := os.RemoveAll(c.path(name)); err != nil {
			return err
		}
	}
	password, verifier := pgrole.NewPassword()
	err := errors.Join(
		os.Chmod(c.dir, 0o711), // The server's account must pass through.
		os.Mkdir(c.path(privateDir), 0o700),
		os.Mkdir(c.path(dataDir), 0o700),
		c.write(passwordFile, password),
		os.WriteFile(c.path(verifierFile), []byte(verifier), 0o600),
		c.owner.give(c.path(dataDir)),
		c.owner.give(c.path(verifierFile)),
	)
	if err != nil {
		return err
	}
	if inheritedFolder == "" && !c.owner.canReach(c.dir) {
		return fmt.Errorf(
			"as root, Postgres runs as %q, who cannot enter %s; set SHIPYARD_HOME to a folder that is open to that user",
			c.owner.name,
			c.dir,
		)
	}
	args := []string{
		"--pgdata", c.serverPath(dataDir), "--no-instructions",
		"--username", superuser, "--pwfile", c.serverPath(verifierFile), "--auth", "scram-sha-256",
		// Text sorts the same on every machine, and upper() and ILIKE know more than ASCII.
		"--encoding", "UTF8", "--locale", "C", "--lc-ctype", unicodeLocale,
	}
	if !c.durable {
		args = append(args, "--no-sync")
	}
	p, err := spawn(c, "", "initdb", args...)
	if err != nil {
		return err
	}
	select {
	case <-p.done:
	case <-ctx.Done():
	}
	if err := errors.Join(context.Cause(ctx), p.stop()); err != nil {
		return err
	}
	return c.write(stampFile, c.stamp)
}

func (c *cluster) write(name, content string) error {
	if !c.durable {
		return os.WriteFile(c.path(name), []byte(content), 0o600)
	}
	_, err := secretfile.ReadOrMake(c.path(name), func() ([]byte, error) { return []byte(content), nil })
	return err
}
