package image

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"github.com/google/renameio/v2"
	roots "golang.org/x/crypto/x509roots/fallback/bundle"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/project/codedigest"
)

const (
	passwdFile = "/etc/passwd"
	// keepCached is how long another binary's layer stays.
	keepCached = 7 * 24 * time.Hour
)

var epoch = time.Unix(0, 0).UTC()

// systemFiles has Mozilla's roots as they were compiled in, so they do not depend on the machine.
func systemFiles() codedigest.Files {
	var certificates []byte
	for root := range roots.Roots() {
		if root.Constraint == nil { // PEM cannot say that a root is only partly trusted.
			certificates = append(certificates, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return codedigest.Files{
		"/etc/ssl/certs/ca-certificates.crt": {Bytes: certificates},
		bundle.ImageState + "/README": {
			Bytes: []byte("Mount a volume here, and set SHIPYARD_STATE=" + bundle.ImageState + ".\n"),
		},
		passwdFile: {Bytes: []byte("nonroot:x:" + nonRoot + "::/nonexistent:/sbin/nologin\n")},
	}
}

const nonRootID = 65532

// An archive has files that root owns and anyone can read.
type archive struct {
	*tar.Writer
	folders map[string]bool
}

func newArchive(w io.Writer) archive { return archive{tar.NewWriter(w), map[string]bool{"/": true}} }

func (a archive) folder(name string) error {
	if a.folders[name] {
		return nil
	}
	a.folders[name] = true
	header := &tar.Header{Typeflag: tar.TypeDir, Name: name[1:] + "/", Mode: 0o755, ModTime: epoch}
	if name == bundle.ImageState {
		header.Uid, header.Gid, header.Mode = nonRootID, nonRootID, 0o700 // A new volume takes these over.
	}
	return errors.Join(a.folder(path.Dir(name)), a.WriteHeader(header))
}

func (a archive) add(name string, mode, size int64, content io.Reader) error {
	if err := errors.Join(
		a.folder(path.Dir(name)),
		a.WriteHeader(&tar.Header{Name: name[1:], Mode: mode, Size: size, ModTime: epoch}),
	); err != nil {
		return err
	}
	_, err := io.Copy(a, content)
	return err
}

func filesLayer(files codedigest.Files) (v1.Layer, error) {
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) {
		r, w := io.Pipe()
		go func() {
			a := newArchive(w)
			var err error
			for _, name := range slices.Sorted(maps.Keys(files)) {
				file := files[name]
				err = errors.Join(err, a.add(name, int64(file.Mode()), int64(len(file.Bytes)), bytes.NewReader(file.Bytes)))
			}
			w.CloseWithError(errors.Join(err, a.Close()))
		}()
		return r, nil
	})
}

type typedLayer struct {
	v1.Layer
	kind types.MediaType
}

func (l typedLayer) MediaType() (types.MediaType, error) { return l.kind, nil }

// A cachedLayer is a compressed file whose digests are known without reading it.
type cachedLayer struct {
	path         string
	Packed, Diff v1.Hash
	Bytes        int64
}

func (l *cachedLayer) Digest() (v1.Hash, error)            { return l.Packed, nil }
func (l *cachedLayer) DiffID() (v1.Hash, error)            { return l.Diff, nil }
func (l *cachedLayer) Size() (int64, error)                { return l.Bytes, nil }
func (l *cachedLayer) MediaType() (types.MediaType, error) { return types.OCILayer, nil }
func (l *cachedLayer) Compressed() (io.ReadCloser, error)  { return os.Open(l.path) }

func binaryLayer(binary, cache string) (v1.Layer, error) {
	file, err := os.Open(binary)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	sum, size, err := v1.SHA256(file)
	if err != nil {
		return nil, err
	}
	layer := &cachedLayer{path: filepath.Join(cache, sum.Hex+".tar.gz")}
	notes := filepath.Join(cache, sum.Hex+".json")
	text, _ := os.ReadFile(notes) // What is missing or cut short is made again.
	if info, err := os.Stat(layer.path); err != nil || json.Unmarshal(text, layer) != nil || info.Size() != layer.Bytes {
		prune(cache, sum.Hex)
		if err := layer.write(io.NewSectionReader(file, 0, size)); err != nil {
			return nil, err
		}
		text, err := json.Marshal(layer)
		if err := errors.Join(err, os.WriteFile(notes, text, 0o600)); err != nil {
			return nil, err
		}
	}
	return partial.CompressedToLayer(layer)
}

// write renames the file into place, since two commands may share the cache.
func (l *cachedLayer) write(binary *io.SectionReader) error {
	if err := os.MkdirAll(filepath.Dir(l.path), 0o700); err != nil {
		return err
	}
	file, err := renameio.TempFile(filepath.Dir(l.path), l.path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Cleanup() }()
	packed, diff := sha256.New(), sha256.New()
	zip, _ := gzip.NewWriterLevel(io.MultiWriter(file, packed), gzip.BestSpeed) // The level is valid.
	a := newArchive(io.MultiWriter(zip, diff))
	if err := errors.Join(a.add(bundle.ImageBinary, 0o755, binary.Size(), binary), a.Close(), zip.Close()); err != nil {
		return err
	}
	l.Packed, l.Diff = v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(packed.Sum(nil))},
		v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(diff.Sum(nil))}
	if l.Bytes, err = file.Seek(0, io.SeekCurrent); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}

func prune(cache, keep string) {
	entries, _ := os.ReadDir(cache) // Pruning only saves space.
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && !strings.HasPrefix(entry.Name(), keep) &&
			time.Since(info.ModTime()) > keepCached {
			_ = os.Remove(filepath.Join(cache, entry.Name()))
		}
	}
}
