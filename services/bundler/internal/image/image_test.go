package image

import (
	"archive/tar"
	"bytes"
	"crypto/x509"
	"debug/elf"
	"encoding/binary"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, name string, content []byte) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// program is the headers of an arm64 executable with one segment.
func program(t *testing.T, segment elf.ProgType) string {
	header := elf.Header64{
		Ident:     [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1},
		Machine:   uint16(elf.EM_AARCH64),
		Version:   1,
		Phoff:     64,
		Phentsize: 56,
		Phnum:     1,
	}
	content := must(binary.Append(nil, binary.LittleEndian, header))
	return write(t, "shipyard", must(binary.Append(content, binary.LittleEndian, elf.Prog64{Type: uint32(segment)})))
}

func files(description string) bundle.Files {
	return must(
		bundle.Pack(
			&bundle.Bundle{Server: bundle.Server{Name: "Desk", Description: description, Version: "1.2", Port: 9000}},
			nil,
			nil,
		),
	)
}

func TestTheSameInputsGiveTheSameDigest(t *testing.T) {
	digest := func(cache, description string) v1.Hash {
		plan := must(Config{Binary: program(t, elf.PT_LOAD), Cache: cache}.Plan(t.Context(), "shop", files(description), ""))
		image := must(plan.Build(t.Context()))
		if err := validate.Image(image); err != nil {
			t.Fatal(err)
		}
		return must(image.Digest())
	}
	cache := t.TempDir()
	first := digest(cache, "a")
	layer := must(filepath.Glob(filepath.Join(cache, "*.gz")))[0]
	before := must(os.Stat(layer))
	if digest(cache, "a") != first || digest(t.TempDir(), "a") != first || digest(cache, "b") == first {
		t.Error("the digest does not follow the inputs")
	}
	if !os.SameFile(before, must(os.Stat(layer))) {
		t.Error("the binary's layer was made again")
	}
	if err := os.Truncate(layer, 10); err != nil || digest(cache, "a") != first {
		t.Errorf("a cut layer was not mended: %v", err)
	}
}

func TestAPushedImage(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	host := strings.TrimPrefix(server.URL, "http://")
	cfg := Config{Name: host + "/{project}/{name}", Tag: "v{version}", Binary: program(t, elf.PT_LOAD), Cache: t.TempDir()}
	plan := must(cfg.Plan(t.Context(), "shop", files(""), ""))
	built := must(plan.Build(t.Context()))
	if err := plan.Push(t.Context(), built); err != nil || plan.Reference.String() != host+"/shop/desk:v1.2" ||
		!plan.NamesRegistry() {
		t.Fatalf("%s: %v", plan.Reference, err)
	}
	pulled := must(remote.Image(plan.Reference))
	config := must(pulled.ConfigFile())
	if must(pulled.Digest()) != must(built.Digest()) || config.Architecture != "arm64" ||
		config.Config.User != "65532:65532" ||
		config.Config.Labels["io.modelcontextprotocol.server.name"] != "local.shipyard/Desk" {
		t.Errorf("%+v", config)
	}
	content, entries := map[string][]byte{}, tar.NewReader(mutate.Extract(pulled))
	for entry, err := entries.Next(); err == nil; entry, err = entries.Next() {
		content[entry.Name] = must(io.ReadAll(entries))
	}
	if !x509.NewCertPool().AppendCertsFromPEM(content["etc/ssl/certs/ca-certificates.crt"]) ||
		!bytes.Equal(content["bundle/manifest.json"], files("")["manifest.json"]) {
		t.Error("it lacks certificates or the bundle")
	}

	var archive bytes.Buffer
	if err := plan.Archive(built, &archive); err != nil {
		t.Fatal(err)
	}
	for _, cfg.Base = range []string{plan.Reference.String(), write(t, "base.tar", archive.Bytes())} {
		image := must(must(cfg.Plan(t.Context(), "shop", nil, "")).Build(t.Context()))
		if layers := must(image.Layers()); len(layers) != 5 || validate.Image(image) != nil {
			t.Errorf("on %s: %d layers, %v", cfg.Base, len(layers), validate.Image(image))
		}
	}
}

func TestRefusals(t *testing.T) {
	for name, tc := range map[string]struct{ binary, reference, want string }{
		"a macOS binary":   {write(t, "mac", append([]byte{0xcf, 0xfa, 0xed, 0xfe}, make([]byte, 99)...)), "", "not a Linux program"},
		"a dynamic binary": {program(t, elf.PT_INTERP), "", "dynamically linked"},
		"a bad reference":  {program(t, elf.PT_LOAD), "Desk One", "in lower case"},
	} {
		if _, err := (Config{Binary: tc.binary}).Plan(t.Context(), "", nil, tc.reference); err == nil ||
			!strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
