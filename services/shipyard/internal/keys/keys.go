// Package keys keeps an installation's secrets, in the folder "keys" of its home. Services read them at
// each use, so a rotation needs no restart.
package keys

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/bundle/attest"
	"github.com/shipyard-dev/shipyard/pkg/infra/secretfile"
	"github.com/shipyard-dev/shipyard/services/registry"
)

// The files. The first two are rings: keys of 32 bytes, the newest last.
const (
	Data       = "data.key"
	Cluster    = "cluster.key"
	AdminToken = "admin-token"
)

const size = 32

// A Folder is a home's keys.
type Folder struct {
	Home string
	// ClusterFile, if set, keeps apart the one key that every service needs.
	ClusterFile string
}

// Path is that of one of its files.
func (f Folder) Path(name string) string {
	if name == Cluster && f.ClusterFile != "" {
		return f.ClusterFile
	}
	return filepath.Join(f.Home, "keys", name)
}

func newKey() []byte {
	key := make([]byte, size)
	_, _ = rand.Read(key) // It does not fail.
	return key
}

// Make makes a ring or the admin token if it is missing, and returns its content.
func (f Folder) Make(name string) ([]byte, error) {
	return secretfile.ReadOrMake(f.Path(name), func() ([]byte, error) {
		if name == AdminToken {
			return []byte(registry.NewSecret() + "\n"), nil
		}
		return newKey(), nil
	})
}

// Init makes whatever separate services need and the folder lacks.
func (f Folder) Init() error {
	_, err := attest.Keys{Home: f.Home}.Signer()
	for _, name := range []string{Data, Cluster, AdminToken} {
		_, makeErr := f.Make(name)
		err = errors.Join(err, makeErr)
	}
	return err
}

// Ring returns what reads a ring.
func (f Folder) Ring(name string) func() ([][size]byte, error) {
	return func() (ring [][size]byte, err error) {
		content, err := os.ReadFile(f.Path(name))
		if errors.Is(err, os.ErrNotExist) {
			return nil, fmt.Errorf(
				"%s is missing; copy the installation's own there, or for a new one make the keys once with shipyard key init",
				f.Path(name),
			)
		}
		if err == nil && (len(content) == 0 || len(content)%size != 0) {
			err = fmt.Errorf("%s is damaged: it must hold keys of %d bytes", f.Path(name), size)
		}
		if err != nil {
			return nil, err
		}
		for key := range slices.Chunk(content, size) {
			ring = append(ring, [size]byte(key))
		}
		return ring, nil
	}
}

func (f Folder) change(name string, change func(ring [][]byte) [][]byte) error {
	keys, err := f.Ring(name)()
	if err != nil {
		return err
	}
	ring := make([][]byte, len(keys))
	for i := range keys {
		ring[i] = keys[i][:]
	}
	// The first data key goes on making fingerprints after it has stopped sealing, so it needs a place for each.
	if name == Data && len(ring) == 1 {
		ring = append(ring, ring[0])
	}
	return secretfile.Replace(f.Path(name), bytes.Join(change(ring), nil))
}

// Rotate adds a key to a ring. The older ones are still accepted.
func (f Folder) Rotate(name string) error {
	return f.change(name, func(ring [][]byte) [][]byte { return append(ring, newKey()) })
}

// Retire stops a ring's older keys from being accepted, once leave has moved everything off them.
func (f Folder) Retire(name string, leave func() error) error {
	before, err := f.Ring(name)()
	if err == nil {
		err = leave()
	}
	// If a replica or a database was missed, nothing else would open what it stored.
	if err == nil && name == Data && len(before) > 2 {
		_, err = f.setAside(name)
	}
	if err != nil {
		return err
	}
	return f.change(name, func(ring [][]byte) [][]byte {
		first := 0
		if name == Data {
			first = 1
		}
		// A key that was added meanwhile stays, and so does the one that leave began with.
		oldest := slices.IndexFunc(ring[first:], func(key []byte) bool { return bytes.Equal(key, before[len(before)-1][:]) })
		return slices.Delete(ring, first, first+max(0, oldest))
	})
}

// setAside keeps a copy of a file that is about to be replaced.
func (f Folder) setAside(name string) (path string, err error) {
	content, err := os.ReadFile(f.Path(name))
	if err != nil {
		return "", err
	}
	path = f.Path(name) + time.Now().UTC().Format(".before-20060102T150405.000")
	return path, secretfile.Replace(path, content)
}

// Advise adds what to do about a data key that does not fit.
func (f Folder) Advise(err error) error {
	if !errors.Is(err, registry.ErrDataKey) {
		return err
	}
	return fmt.Errorf(
		"%w. Put the installation's own key in %s. If that is lost for good, shipyard key retire data --erase-unreadable erases what it protected",
		err,
		f.Path(Data),
	)
}
