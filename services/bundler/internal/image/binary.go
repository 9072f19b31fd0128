package image

import (
	"debug/elf"
	"fmt"
	"os"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/infra/version"
)

var architectures = map[elf.Machine]string{elf.EM_X86_64: "amd64", elf.EM_AARCH64: "arm64"}

// architecture refuses a binary that could not start in an empty Linux container.
func architecture(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("the binary for the image: %w", err)
	}
	defer file.Close()
	var fault string
	switch binary, err := elf.NewFile(file); {
	case err != nil || binary.OSABI != elf.ELFOSABI_NONE && binary.OSABI != elf.ELFOSABI_LINUX:
		fault = "is not a Linux program"
	case slices.ContainsFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP }):
		fault = "is dynamically linked"
	case architectures[binary.Machine] == "":
		fault = "is for neither amd64 nor arm64"
	default:
		return architectures[binary.Machine], nil
	}
	return "", fmt.Errorf(`an image needs a static Linux build of Shipyard, and %s %s. In the source of Shipyard %s, run:
  CGO_ENABLED=0 GOOS=linux go build -o shipyard-linux ./services/shipyard
Add GOARCH=amd64 or GOARCH=arm64 if the engine's processor is not this machine's. Then set SHIPYARD_LINUX_BINARY to that file`, path, fault, version.Version)
}
