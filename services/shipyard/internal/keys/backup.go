package keys

import (
	"archive/zip"
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/bundle/attest"
	"github.com/shipyard-dev/shipyard/pkg/infra/secretfile"
)

var saved = []string{Data, Cluster, AdminToken, attest.KeyFile, attest.FormerKeysFile}

// Save adds the keys to a backup, after the records. The signing key is the one in use, wherever that is kept.
func (f Folder) Save(archive *zip.Writer, signing attest.Keys, records func() error) error {
	before, err := f.Ring(Data)()
	if err == nil {
		err = records()
	}
	if err != nil {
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
	after, err := f.Ring(Data)()
	if err == nil && !slices.Equal(before, after) {
		err = errors.New("the data key changed meanwhile; take the backup again")
	}
	return err
}

// Load takes the keys of a backup, or none if one is damaged. It returns where it set aside those that the folder had.
func (f Folder) Load(archive fs.FS) (aside []string, err error) {
	contents := map[string][]byte{}
	for _, name := range saved {
		if content, err := fs.ReadFile(archive, path.Join("keys", name)); err == nil {
			contents[name] = content
		} else if !errors.Is(err, fs.ErrNotExist) || name == Data {
			return nil, status.Errorf(codes.InvalidArgument, "nothing was restored: it is not a whole backup: %s: %v", name, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(contents)) {
		if present, _ := os.ReadFile(f.Path(name)); bytes.Equal(present, contents[name]) {
			continue
		}
		copied, err := f.setAside(name)
		if err == nil {
			aside = append(aside, copied)
		}
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			err = secretfile.Replace(f.Path(name), contents[name])
		}
		if err != nil {
			return nil, err
		}
	}
	return aside, nil
}
