package bundle

import (
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

// ImageBinary is where an image has the program.
const ImageBinary = "/usr/local/bin/shipyard"

// The labels by which an image, and so its containers, say what they hold.
const (
	LabelDigest = "dev.shipyard.bundle"
	// LabelSources has the manifest's sources, as JSON.
	LabelSources = "dev.shipyard.sources"
	// LabelModels has the digest of each pinned model, as JSON.
	LabelModels = "dev.shipyard.models"
)

var separators = lazy.Regexp(`[_.-]{2,}`)

// ImageName spells a project's or a server's name as an image's name must be.
func ImageName(name string) string {
	return separators().ReplaceAllString(strings.TrimRight(strings.ToLower(name), "_.-"), "-")
}

// ModelDigests has the digest of each model that is pinned.
func (b *Bundle) ModelDigests() map[string]string {
	pins := map[string]string{}
	for _, model := range b.Models() {
		if model.Digest != "" {
			pins[model.Name] = model.Digest
		}
	}
	return pins
}

// ImageState is the folder of an image where a volume keeps the server's state.
const ImageState = "/state"
