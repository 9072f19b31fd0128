package localpg

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

const (
	binVariable = "SHIPYARD_POSTGRES_BIN"
	oldestMajor = 15
)

// usualFolders are where Debian, Red Hat, Homebrew and Postgres.app install, off the PATH.
var usualFolders = []string{
	"/usr/lib/postgresql/*/bin",
	"/usr/pgsql-*/bin",
	"/opt/homebrew/opt/postgresql*/bin",
	"/usr/local/opt/postgresql*/bin",
	"/home/linuxbrew/.linuxbrew/opt/postgresql*/bin",
	"/Applications/Postgres.app/Contents/Versions/*/bin",
}

// build is a folder with postgres and initdb.
type build struct {
	dir   string
	major int
}

// Locate returns the folder of the Postgres programs that Start would use, downloading them
// if need be. It is a valid SHIPYARD_POSTGRES_BIN, by which many homes can share one download.
func Locate(ctx context.Context, cfg Config) (string, error) {
	b, err := locate(ctx, cfg, serverAccount())
	return b.dir, err
}

// Installed is Locate without the download. It returns "" where that would be needed.
func Installed(ctx context.Context, cfg Config) (string, error) {
	switch os.Getenv(binVariable) {
	case "":
		b, _ := installed(ctx, serverAccount())
		return b.dir, nil
	case "download":
		return "", nil
	}
	return Locate(ctx, cfg)
}

func locate(ctx context.Context, cfg Config, owner account) (build, error) {
	switch setting := os.Getenv(binVariable); setting {
	case "":
		if b, ok := installed(ctx, owner); ok {
			return b, nil
		}
		return downloaded(ctx, cfg, owner)
	case "download":
		return downloaded(ctx, cfg, owner)
	default:
		b, err := inspect(ctx, setting, owner)
		if err != nil {
			return build{}, fmt.Errorf(`%s is %q: %w; name a folder with postgres and initdb, or "download"`, binVariable, setting, err)
		}
		return b, nil
	}
}

// installed returns the first usable build on the PATH, else the newest in the usual folders.
func installed(ctx context.Context, owner account) (build, bool) {
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if !filepath.IsAbs(dir) {
			continue // It would run a program out of the project being gated.
		}
		if b, err := inspect(ctx, dir, owner); err == nil {
			return b, true
		}
	}
	var newest build
	for _, pattern := range usualFolders {
		dirs, _ := filepath.Glob(pattern) // Fails only on a malformed pattern.
		for _, dir := range dirs {
			if b, err := inspect(ctx, dir, owner); err == nil && b.major > newest.major {
				newest = b
			}
		}
	}
	return newest, newest.dir != ""
}

// inspect checks that dir holds a recent server which owner can run.
func inspect(ctx context.Context, dir string, owner account) (build, error) {
	postgres, err := realPath(filepath.Join(dir, "postgres"))
	if err != nil {
		return build{}, err
	}
	dir = filepath.Dir(postgres)
	for _, program := range []string{postgres, filepath.Join(dir, "initdb")} {
		if _, err := exec.LookPath(program); err != nil {
			return build{}, err
		}
		if !owner.canReach(program) {
			return build{}, fmt.Errorf("as root, Postgres runs as %q, who cannot reach %s", owner.name, program)
		}
	}
	major, err := majorVersion(ctx, postgres, owner)
	if err != nil {
		return build{}, err
	}
	if major < oldestMajor {
		return build{}, fmt.Errorf("it holds Postgres %d, and %d or later is needed", major, oldestMajor)
	}
	return build{dir: dir, major: major}, nil
}

var (
	majorInPath = lazy.Regexp(
		`(?:^/usr/lib/postgresql/|^/usr/pgsql-|/Cellar/postgresql@|/Postgres\.app/Contents/Versions/)(\d+)/`,
	)
	majorInOutput = lazy.Regexp(`\(PostgreSQL\) (\d+)`)
)

// majorVersion trusts a packager's folder name, since loading the server to ask takes 10 ms or more.
func majorVersion(ctx context.Context, postgres string, owner account) (int, error) {
	if match := majorInPath().FindStringSubmatch(postgres); match != nil {
		return strconv.Atoi(match[1])
	}
	cmd := exec.CommandContext(ctx, postgres, "--version")
	owner.confine(cmd)
	output, err := cmd.CombinedOutput()
	text := strings.TrimSpace(string(output))
	if err != nil {
		return 0, fmt.Errorf("%s does not run (%w): %s", postgres, err, text)
	}
	match := majorInOutput().FindStringSubmatch(text)
	if match == nil {
		return 0, fmt.Errorf("%s gives its version as %q", postgres, text)
	}
	return strconv.Atoi(match[1])
}
