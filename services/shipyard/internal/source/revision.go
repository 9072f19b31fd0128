package source

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// CheckOut writes a git revision's files under an empty folder, and returns where the project in dir is among them.
// It writes the whole repository, since a project may name files outside its folder, and leaves the repository as it is.
func CheckOut(ctx context.Context, dir, revision, under string) (string, error) {
	git := func(at string, args ...string) (string, error) {
		var stderr bytes.Buffer
		cmd := exec.CommandContext(ctx, "git", args...)
		cmd.Dir, cmd.Stderr, cmd.Env = at, &stderr, append(os.Environ(), "GIT_INDEX_FILE="+filepath.Join(under, "index"))
		out, err := cmd.Output()
		if err != nil {
			return "", fmt.Errorf("git %s: %w: %s", args[0], err, strings.TrimSpace(stderr.String()))
		}
		return strings.TrimSuffix(string(out), "\n"), nil
	}
	places, err := git(dir, "rev-parse", "--show-toplevel", "--show-prefix")
	if err != nil {
		return "", err
	}
	top, prefix, _ := strings.Cut(places, "\n")
	commit, err := git(dir, "rev-parse", "--verify", "--end-of-options", revision+"^{commit}")
	if err != nil {
		return "", fmt.Errorf("the repository has no revision %q", revision)
	}
	files := filepath.Join(under, "files")
	if _, err := git(top, "read-tree", "--no-sparse-checkout", commit); err != nil {
		return "", err
	}
	if _, err := git(top, "checkout-index", "--all", "--prefix="+files+"/"); err != nil {
		return "", err
	}
	if dir = filepath.Join(files, prefix); Name(dir) == "" {
		return "", fmt.Errorf("revision %s has no project at %s", revision, filepath.Join(prefix, "shipyard.yaml"))
	}
	return dir, nil
}
