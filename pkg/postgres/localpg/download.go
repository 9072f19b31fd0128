package localpg

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	embeddedpostgres "github.com/fergusstrange/embedded-postgres"
)

const (
	mirrorVariable = "SHIPYARD_POSTGRES_MIRROR"
	pinnedMajor    = 18
	pinnedVersion  = "18.6.0"
	// systemCache holds root's download when the server's account cannot reach the home.
	systemCache = "/var/cache/shipyard"
)

// pinnedArchives are the SHA-256 sums of the .txz inside each platform's jar.
var pinnedArchives = map[string]string{
	"linux-amd64":        "63999c2914366d62c68e51794e597588c336e75ed2958d53c558e8deca5e13fc",
	"linux-amd64-alpine": "d9bba3fa653ad08f5e92303587451ed6d1ca4883afb377773630ae853d40121f",
	"linux-arm64v8":      "2eb24d67326da41a81064d116b0bce412dff543c835d6fcc1c099e4abcf18836",
	"darwin-amd64":       "f4db5df0b13e3e72149c0547ccd1eee177cfe67accb8c296e8d0e46ef3601f01",
	"darwin-arm64v8":     "f4db5df0b13e3e72149c0547ccd1eee177cfe67accb8c296e8d0e46ef3601f01", // One universal build.
}

// downloaded returns the pinned build, which it fetches the first time.
func downloaded(ctx context.Context, cfg Config, owner account) (build, error) {
	parent, err := downloadFolder(cfg.cache(), owner)
	if err != nil {
		return build{}, err
	}
	target := filepath.Join(parent, fmt.Sprintf("%s-%s-%s", pinnedVersion, runtime.GOOS, runtime.GOARCH))
	b := build{dir: filepath.Join(target, "bin"), major: pinnedMajor}
	if exists(target) {
		return b, nil
	}
	cfg.report("Downloading Postgres %s to %s", pinnedVersion, parent)
	lock, err := awaitLock(ctx, parent)
	if err != nil {
		return build{}, err
	}
	// The library takes no context, so a cancelled download is left to finish or die with us.
	result := make(chan error, 1)
	go func() { result <- errors.Join(install(target, owner), lock.Close()) }()
	select {
	case <-ctx.Done():
		return build{}, context.Cause(ctx)
	case err = <-result:
	}
	if err != nil {
		return build{}, fmt.Errorf(
			"download Postgres %s: %w; install Postgres %d or later, or set %s to a Maven repository that has it",
			pinnedVersion,
			err,
			oldestMajor,
			mirrorVariable,
		)
	}
	return b, nil
}

// downloadFolder makes a folder for builds that owner can reach, opening no folder of the user's.
func downloadFolder(cache string, owner account) (string, error) {
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return "", err
	}
	if !owner.canReach(cache) {
		cache = systemCache
		if err := makeOpenFolder(cache); err != nil {
			return "", err
		}
	}
	dir := filepath.Join(cache, "postgres")
	if err := makeOpenFolder(dir); err != nil {
		return "", err
	}
	return realPath(dir)
}

// makeOpenFolder makes a folder that anyone can read, whatever the umask.
func makeOpenFolder(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.Chmod(dir, 0o755)
}

func awaitLock(ctx context.Context, dir string) (*os.File, error) {
	for {
		if lock, err := tryLock(dir); lock != nil || err != nil {
			return lock, err
		}
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// install makes target appear whole or not at all. The caller holds the lock on its parent.
func install(target string, owner account) error {
	if exists(target) {
		return nil // Another command fetched it while we waited.
	}
	work := target + ".partial"
	if err := errors.Join(os.RemoveAll(work), makeOpenFolder(work)); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()

	// The library only offers Start, which fetches, unpacks and runs initdb. Paths that cannot
	// be made stop it after the first step, then the second, so nothing unchecked is unpacked.
	deadEnd := filepath.Join(work, "dead-end")
	if err := os.Symlink("nowhere", deadEnd); err != nil {
		return err
	}
	config := embeddedpostgres.DefaultConfig().Version(pinnedVersion).Port(0).Logger(io.Discard).
		CachePath(work).RuntimePath(filepath.Join(work, "runtime")).DataPath("\x00")
	if mirror := os.Getenv(mirrorVariable); mirror != "" {
		config = config.BinaryRepositoryURL(strings.TrimRight(mirror, "/"))
	}
	stopped := embeddedpostgres.NewDatabase(config.BinariesPath(filepath.Join(deadEnd, "build"))).Start()
	archives, err := fs.Glob(os.DirFS(work), "*.txz")
	if len(archives) == 0 {
		return cmp.Or(err, stopped)
	}
	if err := checkArchive(filepath.Join(work, archives[0])); err != nil {
		return err
	}
	unpacked := filepath.Join(work, "build")
	stopped = embeddedpostgres.NewDatabase(config.BinariesPath(unpacked)).Start()
	if !exists(filepath.Join(work, "runtime")) { // The library makes it once all is unpacked.
		return stopped
	}
	if err := settle(unpacked); err != nil {
		return err
	}
	if _, err := inspect(context.Background(), filepath.Join(unpacked, "bin"), owner); err != nil {
		return err
	}
	return os.Rename(unpacked, target)
}

func checkArchive(path string) error {
	platform := strings.TrimPrefix(filepath.Base(path), "embedded-postgres-binaries-")
	platform = strings.TrimSuffix(platform, "-"+pinnedVersion+".txz")
	want, ok := pinnedArchives[platform]
	if !ok {
		return fmt.Errorf("no build is pinned for %s", platform)
	}
	archive, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if got := fmt.Sprintf("%x", sha256.Sum256(archive)); got != want {
		return fmt.Errorf("the archive's SHA-256 is %s, not the pinned %s", got, want)
	}
	return nil
}

// settle opens an unpacked build to the server's account, whatever the umask was, and syncs
// it, since unlike a cluster it is trusted after a power cut.
func settle(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() == fs.ModeSymlink {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		return errors.Join(file.Chmod(0o755), file.Sync(), file.Close())
	})
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
