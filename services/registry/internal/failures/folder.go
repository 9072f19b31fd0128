package failures

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
)

// A Folder has a home's failures, a file for each, under its bundle's digest. A local command's Postgres is
// only a cache, so this is how the commands and the server of one home remember them. An empty name keeps nothing.
type Folder string

func subfolder(digest string) string { return strings.TrimPrefix(digest, "sha256:") }

// Write returns once the file is on disk.
func (dir Folder) Write(f *gatev1.Failure) error {
	if dir == "" {
		return nil
	}
	own := filepath.Join(string(dir), subfolder(f.GetBundleDigest()))
	data, err := protojson.MarshalOptions{UseProtoNames: true, Multiline: true}.Marshal(f)
	if err := errors.Join(err, os.MkdirAll(own, 0o700)); err != nil {
		return err
	}
	if err := renameio.WriteFile(filepath.Join(own, f.GetId()+".json"), data, 0o600, renameio.WithTempDir(own)); err != nil {
		return err
	}
	return errors.Join(syncFolder(own), syncFolder(string(dir)))
}

func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Read lists one failure of a bundle, all of them if the id is empty, or every bundle's if the digest is too.
// A file that cannot be read is an error, since it may be what stands against a bundle.
func (dir Folder) Read(digest, id string) (all []*gatev1.Failure, err error) {
	if dir == "" {
		return nil, nil
	}
	root := filepath.Join(string(dir), subfolder(digest))
	if id != "" {
		root = filepath.Join(root, id+".json")
	}
	err = filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		if path == root && errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil || filepath.Ext(path) != ".json" {
			return err
		}
		f := &gatev1.Failure{}
		data, err := os.ReadFile(path)
		if err == nil {
			err = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, f)
		}
		if all = append(all, f); err != nil {
			return fmt.Errorf("%s is the record of a critical failure, and cannot be read: %w", path, err)
		}
		return nil
	})
	return all, err
}
