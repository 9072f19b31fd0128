package keys

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/attest"
	"github.com/shipyard-dev/shipyard/pkg/secretfile"
)

var saved = []string{Data, Cluster, AdminToken, attest.KeyFile, attest.FormerKeysFile}

// Save adds the keys to a backup. The signing key is the one in use, wherever that is kept.
func (f Folder) Save(archive *zip.Writer, signing attest.Keys) error {
	if _, err := f.Ring(Data)(); err != nil {
		return err
	}
	for _, name := range saved {
		content, err := os.ReadFile(f.Path(name))
		if name == attest.KeyFile {
			content, err = signing.PrivatePEM()
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		file, createErr := archive.Create(path.Join("keys", name))
		if err = errors.Join(err, createErr); err == nil {
			_, err = file.Write(content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Load takes the keys of a backup. One that the folder has already is set aside, never lost.
func (f Folder) Load(archive fs.FS) error {
	for _, name := range saved {
		content, err := fs.ReadFile(archive, path.Join("keys", name))
		if errors.Is(err, fs.ErrNotExist) && name != Data {
			continue
		}
		if err != nil {
			return err
		}
		present, err := os.ReadFile(f.Path(name))
		if bytes.Equal(present, content) {
			continue
		}
		if err == nil {
			err = os.Rename(f.Path(name), f.Path(name)+time.Now().UTC().Format(".before-20060102T150405"))
		}
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			err = secretfile.Replace(f.Path(name), content)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
