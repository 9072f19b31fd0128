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
	if err := walkAll(dir, paths, func(name string, content Content) error {
		sums[name] = sha256.Sum256(content.Bytes)
		return nil
	}); err != nil {
		return "", err
	}
	if len(sums) == 0 {
		return "", errors.New("it has no files")
	}
	return digestOf(sums), nil
}

func digestOf(sums map[string][32]byte) string {
	var listing []byte
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		listing = fmt.Appendf(listing, "%x %q\n", sums[name], name)
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256(listing))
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

func walkAll(dir string, paths []string, visit func(name string, content Content) error) error {
	for _, name := range paths {
		if err := walk(dir, path.Clean(name), 0, visit); err != nil {
			return err
		}
	}
	return nil
}

func walk(dir, name string, depth int, visit func(name string, content Content) error) error {
	full := filepath.Join(dir, name)
	info, err := os.Stat(full)
	var entries []fs.DirEntry
	switch {
	case err != nil:
	case depth > mostDepth:
		err = fmt.Errorf("%s is nested deeper than the limit of %d", name, mostDepth)
	case info.Mode().IsRegular():
		var content []byte
		if content, err = os.ReadFile(full); err == nil {
			err = visit(name, Content{content, info.Mode()&0o100 != 0})
		}
	case info.IsDir():
		entries, err = os.ReadDir(full)
	}
	for _, entry := range entries {
		if n := entry.Name(); err == nil && !leftOut(n) {
			err = walk(dir, path.Join(name, n), depth+1, visit)
		}
	}
	return err
}
