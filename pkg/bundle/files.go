package bundle

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

const (
	// Format is the version of the files' layout.
	Format = 1
	// minRuntime is the first release that can serve everything that this one freezes.
	minRuntime = "0.1.0"
)

// A Manifest names every other file by its digest, so its own digest is the bundle's.
type Manifest struct {
	Format      int          `json:"format"`
	Name        string       `json:"name"`
	Description string       `json:"description"`
	Version     string       `json:"version"`
	Requires    Requirements `json:"requires"`
	Tools       []OfferEntry `json:"tools"`
	// Sources has a fingerprint for each shared item that the bundle was made from.
	Sources map[string]string `json:"sources"`
	Files   map[string]string `json:"files"`
}

// Requirements are what a bundle needs of the place where it runs.
type Requirements struct {
	Runtime   string     `json:"runtime"`
	Variables []Variable `json:"variables"`
	Models    []string   `json:"models"`
	Upstreams []string   `json:"upstreams"`
}

// An OfferEntry has the digest of the tool's or agent's definition.
type OfferEntry struct {
	Offer
	Digest string `json:"digest"`
}

func (b *Bundle) parts() map[string]any {
	return map[string]any{
		"request.json": &b.Server, "agents.json": &b.Agents, "tools.json": &b.Tools,
		"policies.json": &b.Policies, "database.json": &b.Database, "upstreams.json": &b.Upstreams,
	}
}

// Encode spells JSON for people to read.
func Encode(value any) ([]byte, error) {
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

// Requirements works them out.
func (b *Bundle) Requirements() Requirements {
	requires := Requirements{Runtime: minRuntime, Variables: b.Variables(b.LiveURL())}
	for _, model := range b.Models() {
		requires.Models = append(requires.Models, model.Name)
	}
	requires.Models = slices.Compact(slices.Sorted(slices.Values(requires.Models)))
	for _, upstream := range b.Upstreams {
		requires.Upstreams = append(requires.Upstreams, upstream.Name)
	}
	return requires
}

// Pack returns the bundle's files, with some more that are frozen along with them. Equal bundles give equal files.
func Pack(b *Bundle, sources map[string]string, more Files) (files Files, err error) {
	files = Files{}
	maps.Copy(files, more)
	for path, part := range b.parts() {
		if files[path], err = Encode(part); err != nil {
			return nil, err
		}
	}
	for _, tool := range b.Tools {
		if tool.Search != nil {
			for name, content := range tool.Search.Index {
				files[indexFolder(tool.Name)+"/"+name] = content
			}
		}
	}
	m := Manifest{
		Format: Format, Name: b.Server.Name, Description: b.Server.Description, Version: b.Server.Version,
		Requires: b.Requirements(), Sources: sources, Files: map[string]string{},
	}
	for _, offer := range b.Offers() {
		var definition any = b.Tool(offer.Name)
		if offer.Kind == KindAgent {
			definition = b.Agent(offer.Name[len(AskPrefix):])
		}
		m.Tools = append(m.Tools, OfferEntry{offer, blobs.Digest([]byte(exact.String(definition)))})
	}
	for path, content := range files {
		m.Files[path] = blobs.Digest(content)
	}
	files[ManifestFile], err = Encode(m)
	return files, err
}

// Store keeps the files, and returns the bundle's digest.
func (f Files) Store(ctx context.Context, store *blobs.Store) (string, error) {
	var writes errgroup.Group
	writes.SetLimit(8)
	for _, content := range f {
		writes.Go(func() error {
			_, err := store.Put(ctx, content)
			return err
		})
	}
	return blobs.Digest(f[ManifestFile]), writes.Wait()
}

// A Source gives files by digest, and checks each against it.
type Source interface {
	Get(ctx context.Context, digest string) ([]byte, error)
}

// Load reads a frozen bundle.
func Load(ctx context.Context, source Source, digest string) (*Bundle, error) {
	data, err := source.Get(ctx, digest)
	if err != nil {
		return nil, fmt.Errorf("read the manifest of bundle %s: %w", digest, err)
	}
	return load(data, func(_, digest string) ([]byte, error) { return source.Get(ctx, digest) })
}

// Open reads a bundle from files that have been checked, or that were read by their digests.
func (f Files) Open() (*Bundle, error) {
	return load(f[ManifestFile], func(path, _ string) ([]byte, error) { return f[path], nil })
}

func load(manifest []byte, read func(path, digest string) ([]byte, error)) (*Bundle, error) {
	m, err := ParseManifest(manifest)
	if err != nil {
		return nil, err
	}
	b := &Bundle{}
	var reads errgroup.Group
	for path, part := range b.parts() {
		reads.Go(func() error {
			data, err := read(path, m.Files[path])
			if err == nil {
				err = decode(data, part)
			}
			if err != nil {
				return fmt.Errorf("read %s of bundle %s: %w", path, m.Name, err)
			}
			return nil
		})
	}
	if err := reads.Wait(); err != nil {
		return nil, err
	}
	for _, tool := range b.Tools {
		if tool.Search == nil {
			continue
		}
		tool.Search.Index = map[string][]byte{}
		for path, digest := range m.Files {
			if name, ok := strings.CutPrefix(path, indexFolder(tool.Name)+"/"); ok {
				if tool.Search.Index[name], err = read(path, digest); err != nil {
					return nil, fmt.Errorf("read %s of bundle %s: %w", path, m.Name, err)
				}
			}
		}
	}
	return b, nil
}
