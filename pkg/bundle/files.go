package bundle

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/shipyard-dev/shipyard/pkg/blobs"
)

// Format is the version of the files' layout.
const Format = 1

// A manifest names every other file by its digest, so its own digest is the bundle's.
type manifest struct {
	Format int               `json:"format"`
	Name   string            `json:"name"`
	Files  map[string]string `json:"files"`
}

func (b *Bundle) parts() map[string]any {
	return map[string]any{"agents.json": &b.Agents, "tools.json": &b.Tools, "policies.json": &b.Policies, "database.json": &b.Database}
}

func encode(value any) ([]byte, error) {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(value)
	return b.Bytes(), err
}

// decode refuses what it does not know: a field that was ignored could be a policy.
func decode(data []byte, value any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	return decoder.Decode(value)
}

// Freeze stores the bundle and returns its digest. Equal bundles have equal digests.
func Freeze(ctx context.Context, store *blobs.Store, b *Bundle) (string, error) {
	m := manifest{Format: Format, Name: b.Name, Files: map[string]string{}}
	for path, part := range b.parts() {
		data, err := encode(part)
		if err != nil {
			return "", err
		}
		if m.Files[path], err = store.Put(ctx, data); err != nil {
			return "", err
		}
	}
	data, err := encode(m)
	if err != nil {
		return "", err
	}
	return store.Put(ctx, data)
}

// A Source gives files by digest, and checks each against it.
type Source interface {
	Get(ctx context.Context, digest string) ([]byte, error)
}

// Load reads a frozen bundle.
func Load(ctx context.Context, source Source, digest string) (*Bundle, error) {
	read := func(digest string, value any) error {
		data, err := source.Get(ctx, digest)
		if err != nil {
			return err
		}
		return decode(data, value)
	}
	var m manifest
	if err := read(digest, &m); err != nil {
		return nil, fmt.Errorf("read the manifest of bundle %s: %w", digest, err)
	}
	if m.Format != Format {
		return nil, fmt.Errorf("bundle %s has format %d, and this version reads format %d", digest, m.Format, Format)
	}
	b := &Bundle{Name: m.Name}
	var reads errgroup.Group
	for path, part := range b.parts() {
		reads.Go(func() error {
			if err := read(m.Files[path], part); err != nil {
				return fmt.Errorf("read %s of bundle %s: %w", path, digest, err)
			}
			return nil
		})
	}
	return b, reads.Wait()
}
