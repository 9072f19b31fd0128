package localpg

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

// FindClient returns an installed client program, such as pg_dump, of the given major version or
// the nearest above it. A downloaded build has none.
func FindClient(ctx context.Context, program string, atLeast int) (string, error) {
	return findClient(ctx, program, atLeast, func(major, best int) bool { return major < best })
}

// FindNewestClient returns the one of the highest version.
func FindNewestClient(ctx context.Context, program string) (string, error) {
	const oldest = 12
	return findClient(ctx, program, oldest, func(major, best int) bool { return major > best })
}

func findClient(ctx context.Context, program string, atLeast int, better func(major, best int) bool) (string, error) {
	candidates := []string{filepath.Join(os.Getenv(binVariable), program)}
	if path, err := exec.LookPath(program); err == nil {
		candidates = append(candidates, path)
	}
	for _, pattern := range usualFolders {
		paths, _ := filepath.Glob(filepath.Join(pattern, program)) // Fails only on a malformed pattern.
		candidates = append(candidates, paths...)
	}
	best, bestMajor := "", 0
	for _, path := range candidates {
		if !filepath.IsAbs(path) {
			continue
		}
		output, _ := exec.CommandContext(ctx, path, "--version").Output() // One that does not run gives no version.
		if match := majorInOutput().FindSubmatch(output); match != nil {
			if major, _ := strconv.Atoi(string(match[1])); major >= atLeast && (best == "" || better(major, bestMajor)) {
				best, bestMajor = path, major
			}
		}
	}
	if best == "" {
		return "", fmt.Errorf(
			"no %s of version %d or later is installed; install the Postgres client programs and put them on the PATH",
			program,
			atLeast,
		)
	}
	return best, nil
}
