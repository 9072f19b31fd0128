// Package codedigest names the code of an external agent or an app.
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

var scripts = []string{".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".rb", ".php", ".sh", ".jar", ".go"}

// File is where a project's source carries the digest of an agent's code. The code is never uploaded.
func File(agent string) string { return "code/" + agent }

// AppFile is the same for an app.
func AppFile(app string) string { return "code/apps/" + app }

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

func leftOut(name string) bool {
	return strings.HasPrefix(name, ".") || name == "node_modules" || name == "__pycache__"
}

// Omitted returns a script of the project's that a command names and paths do not cover, or "".
func Omitted(dir string, paths, command []string) string {
	for _, word := range command {
		name := path.Clean(word)
		covers := func(p string) bool { return path.Clean(p) == "." || strings.HasPrefix(name+"/", path.Clean(p)+"/") }
		if !slices.Contains(scripts, path.Ext(name)) || path.IsAbs(name) ||
			slices.ContainsFunc(strings.Split(name, "/"), leftOut) || slices.ContainsFunc(paths, covers) {
			continue
		}
		if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
			return name
		}
	}
	return ""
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
		if n := entry.Name(); err == nil && !leftOut(n) {
			err = add(sums, dir, path.Join(name, n), depth+1)
		}
	}
	return err
}
