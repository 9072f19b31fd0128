// Package codedigest names the code of an external agent.
package codedigest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const mostDepth = 32

// File is where a project's source carries the digest of an agent's code. The code is never uploaded.
func File(agent string) string { return "code/" + agent }

// Of digests the names and contents of the files under paths, which are relative to dir. It follows links.
func Of(dir string, paths []string) (string, error) {
	sums := map[string][32]byte{}
	for _, name := range paths {
		if err := add(sums, dir, path.Clean(name), 0); err != nil {
			return "", err
		}
	}
	if len(sums) == 0 {
		return "", errors.New("it has no files")
	}
	var listing []byte
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		listing = fmt.Appendf(listing, "%x %q\n", sums[name], name)
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(listing)), nil
}

func add(sums map[string][32]byte, dir, name string, depth int) error {
	full := filepath.Join(dir, name)
	info, err := os.Stat(full)
	var entries []fs.DirEntry
	switch {
	case err != nil:
	case depth > mostDepth:
		err = fmt.Errorf("%s is nested deeper than the limit of %d", name, mostDepth)
	case info.Mode().IsRegular():
		var content []byte
		content, err = os.ReadFile(full)
		sums[name] = sha256.Sum256(content)
	case info.IsDir():
		entries, err = os.ReadDir(full)
	}
	for _, entry := range entries {
		if n := entry.Name(); err == nil && !strings.HasPrefix(n, ".") && n != "node_modules" && n != "__pycache__" {
			err = add(sums, dir, path.Join(name, n), depth+1)
		}
	}
	return err
}
