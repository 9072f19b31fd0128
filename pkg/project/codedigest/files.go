package codedigest

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// mostCarried is the size of the code that can leave the project with a bundle.
const mostCarried = 48 << 20

// Files is code that is carried with a bundle, by its paths in the project.
type Files map[string]Content

// Content is one file's.
type Content struct {
	Bytes      []byte
	Executable bool
}

// Mode is the same for every copy of the file.
func (c Content) Mode() fs.FileMode {
	if c.Executable {
		return 0o755
	}
	return 0o644
}

// Read returns the files that Of digests.
func Read(dir string, paths []string) (Files, error) {
	files, size := Files{}, 0
	err := walkAll(dir, paths, func(name string, content Content) error {
		size += len(content.Bytes) - len(files[name].Bytes)
		if files[name] = content; size > mostCarried {
			return fmt.Errorf("%s takes it past the limit of %d MiB", name, mostCarried>>20)
		}
		return nil
	})
	return files, err
}

// Under returns those that Read would find for some paths.
func (f Files) Under(paths []string) Files {
	found := Files{}
	for name, content := range f {
		if fs.ValidPath(name) && slices.ContainsFunc(paths, func(folder string) bool {
			folder = path.Clean(folder)
			rest, inside := strings.CutPrefix(name, folder+"/")
			return name == folder || (inside || folder == ".") && !slices.ContainsFunc(strings.Split(rest, "/"), leftOut)
		}) {
			found[name] = content
		}
	}
	return found
}

// Digest is what Of gives for the same files.
func (f Files) Digest() string {
	sums := map[string][32]byte{}
	for name, content := range f {
		sums[name] = sha256.Sum256(content.Bytes)
	}
	return digestOf(sums)
}
