package bundle

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
)

// ManifestFile is where the manifest stands.
const ManifestFile = "manifest.json"

// Files is a bundle as a folder holds it, by path.
type Files map[string][]byte

// Unpack returns the files of a frozen bundle.
func Unpack(ctx context.Context, source Source, digest string) (Files, error) {
	data, err := source.Get(ctx, digest)
	if err != nil {
		return nil, err
	}
	files := Files{ManifestFile: data}
	m, err := ParseManifest(data)
	if err != nil {
		return nil, err
	}
	for path, digest := range m.Files {
		if files[path], err = source.Get(ctx, digest); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// Check names the first file that differs from the bundle with that digest. The files that stand
// beside it are named.
func (f Files) Check(digest string, beside ...string) error {
	if f[ManifestFile] == nil || blobs.Digest(f[ManifestFile]) != digest {
		return fmt.Errorf("%s is missing, or is not the one that was gated", ManifestFile)
	}
	m, err := ParseManifest(f[ManifestFile])
	if err != nil {
		return err
	}
	for _, path := range slices.Sorted(maps.Keys(m.Files)) {
		if content, ok := f[path]; !ok {
			return fmt.Errorf("%s is missing", path)
		} else if blobs.Digest(content) != m.Files[path] {
			return fmt.Errorf("%s has been changed since it was gated", path)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(f)) {
		if m.Files[path] == "" && path != ManifestFile && !slices.Contains(beside, path) {
			return fmt.Errorf("%s is not part of the bundle", path)
		}
	}
	return nil
}
