// Package image builds container images with no daemon. It fixes every time, owner and order, so the
// same inputs give the same digest.
package image

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"strconv"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/version"
	"github.com/shipyard-dev/shipyard/pkg/project/codedigest"
)

const (
	nonRoot   = "65532:65532"
	bundleDir = "/bundle"
)

// Config holds the settings of images. Only Cache must be set.
type Config struct {
	// Name and Tag may hold {project}, {name} and {version}.
	Name, Tag string
	// Base is a reference, or the path of an archive that ends in .tar.
	Base string
	// Binary takes the place of this program.
	Binary string
	// Cache is a folder for the binary's layer.
	Cache string
}

// A Plan is an image that can be built.
type Plan struct {
	Reference    name.Tag
	Architecture string

	cfg    Config
	files  bundle.Files
	code   codedigest.Files
	bundle *bundle.Bundle
}

// Plan checks the inputs. With no files the image is the runtime alone, and with no reference it has the settings'.
func (c Config) Plan(ctx context.Context, project string, files bundle.Files, reference string) (p *Plan, err error) {
	p = &Plan{cfg: c, files: files}
	usual := "shipyard-runtime:" + version.Version
	if len(files) > 0 {
		if p.bundle, err = files.Open(); err != nil {
			return nil, err
		}
		usual = strings.NewReplacer("{project}", bundle.ImageName(project), "{name}", bundle.ImageName(p.bundle.Server.Name), "{version}", p.bundle.Server.Version).
			Replace(cmp.Or(c.Name, "{name}") + ":" + cmp.Or(c.Tag, "{version}"))
	}
	reference = cmp.Or(reference, usual)
	if !strings.Contains(reference[strings.LastIndex(reference, "/")+1:], ":") {
		reference += usual[strings.LastIndex(usual, ":"):]
	}
	if p.Reference, err = name.NewTag(reference); err != nil || strings.HasPrefix(reference, "-") {
		return nil, fmt.Errorf("an image's reference is like registry.example.com/team/desk:1.0, in lower case, unlike %q", reference)
	}
	if p.cfg.Binary == "" {
		if p.cfg.Binary, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	p.Architecture, err = architecture(p.cfg.Binary)
	return p, err
}

// Build reads no layer into memory.
func (p *Plan) Build(ctx context.Context) (v1.Image, error) {
	base, err := p.base(ctx)
	if err != nil {
		return nil, fmt.Errorf("the base image %s: %w", p.cfg.Base, err)
	}
	binary, err := binaryLayer(p.cfg.Binary, p.cfg.Cache)
	if err != nil {
		return nil, err
	}
	folders := []codedigest.Files{systemFiles()}
	if p.cfg.Base != "" {
		delete(folders[0], passwdFile)
	}
	if p.bundle != nil {
		inside := codedigest.Files{}
		for path, content := range p.files {
			inside[bundleDir+"/"+path] = codedigest.Content{Bytes: content}
		}
		for path, content := range p.code {
			inside[bundleDir+"/"+bundle.CodeFolder+"/"+path] = content
		}
		folders = append(folders, inside)
	}
	manifestType, configType, layerType := types.OCIManifestSchema1, types.OCIConfigJSON, types.OCILayer
	// Registries refuse an image that mixes the two families of media types.
	if kind, _ := base.MediaType(); p.cfg.Base != "" && kind == types.DockerManifestSchema2 {
		manifestType, configType, layerType = kind, types.DockerConfigJSON, types.DockerLayer
	}
	// The largest layer is first, so that every image shares it.
	layers := []v1.Layer{typedLayer{binary, layerType}}
	for _, files := range folders {
		layer, err := filesLayer(files)
		if err != nil {
			return nil, err
		}
		layers = append(layers, typedLayer{layer, layerType})
	}
	image, err := mutate.AppendLayers(base, layers...)
	if err != nil {
		return nil, err
	}
	config, err := image.ConfigFile()
	if err == nil {
		config = config.DeepCopy()
		err = p.configure(config)
	}
	if err == nil {
		image, err = mutate.ConfigFile(image, config)
	}
	if err != nil {
		return nil, err
	}
	return mutate.ConfigMediaType(mutate.MediaType(image, manifestType), configType), nil
}

func (p *Plan) base(ctx context.Context) (v1.Image, error) {
	switch {
	case p.cfg.Base == "":
		return empty.Image, nil
	case strings.HasSuffix(p.cfg.Base, ".tar"):
		return tarball.ImageFromPath(p.cfg.Base, nil)
	}
	reference, err := name.ParseReference(p.cfg.Base)
	if err != nil {
		return nil, err
	}
	return remote.Image(
		reference,
		append(registryOptions(ctx), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: p.Architecture}))...)
}

func (p *Plan) configure(file *v1.ConfigFile) error {
	file.OS, file.Architecture, file.Created = "linux", p.Architecture, v1.Time{Time: epoch}
	labels := map[string]string{}
	maps.Copy(labels, file.Config.Labels)
	file.Config = v1.Config{
		User: nonRoot, Entrypoint: []string{bundle.ImageBinary}, WorkingDir: "/", Labels: labels,
		Env: append(file.Config.Env, "HOME=/nonexistent"),
	}
	if p.bundle == nil {
		return nil
	}
	server := p.bundle.Server
	file.Config.Cmd = []string{"run-bundle", bundleDir, "--stdio"}
	if port := strconv.Itoa(server.Port); server.Transport != "stdio" {
		file.Config.Cmd, file.Config.ExposedPorts = []string{"run-bundle", bundleDir, "--listen", "0.0.0.0:" + port},
			map[string]struct{}{port + "/tcp": {}}
	}
	manifest, err := bundle.ParseManifest(p.files[bundle.ManifestFile])
	maps.Copy(labels, map[string]string{
		"io.modelcontextprotocol.server.name": server.RegistryName(),
		"org.opencontainers.image.title":      server.Name,
		"org.opencontainers.image.version":    server.Version,
		bundle.LabelDigest:                    blobs.Digest(p.files[bundle.ManifestFile]),
		bundle.LabelModels:                    exact.String(p.bundle.ModelDigests()),
		bundle.LabelSources:                   exact.String(manifest.Sources),
	})
	return err
}

// Archive writes what docker load takes.
func (p *Plan) Archive(image v1.Image, w io.Writer) error {
	return tarball.Write(p.Reference, image, w)
}

// Push signs in as docker login left it.
func (p *Plan) Push(ctx context.Context, image v1.Image) error {
	return remote.Write(p.Reference, image, registryOptions(ctx)...)
}

// NamesRegistry is false for a reference that would go to Docker Hub without saying so.
func (p *Plan) NamesRegistry() bool {
	bare, err := name.NewTag(p.Reference.String(), name.WithDefaultRegistry(""))
	return err == nil && bare.RegistryStr() != ""
}

func registryOptions(ctx context.Context) []remote.Option {
	return []remote.Option{remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)}
}
