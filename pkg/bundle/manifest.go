package bundle

import (
	"encoding/json"
	"fmt"

	"golang.org/x/mod/semver"

	"github.com/shipyard-dev/shipyard/pkg/infra/version"
)

// CheckVersion refuses a manifest that is too new for this release, and looks at nothing else.
func CheckVersion(manifest []byte) error {
	var m Manifest
	_ = json.Unmarshal(manifest, &m) // A later format may not fit, and ParseManifest reports any other fault.
	if m.Format > Format {
		return fmt.Errorf("the bundle has format %d, and Shipyard %s reads format %d", m.Format, version.Version, Format)
	}
	if semver.Compare("v"+m.Requires.Runtime, "v"+version.Version) > 0 {
		return fmt.Errorf("the bundle needs Shipyard %s or later, and this is %s", m.Requires.Runtime, version.Version)
	}
	return nil
}

// ParseManifest reads one that this release can serve.
func ParseManifest(data []byte) (m Manifest, err error) {
	if err := CheckVersion(data); err != nil {
		return m, err
	}
	if err := decode(data, &m); err != nil {
		return m, fmt.Errorf("%s: %w", ManifestFile, err)
	}
	return m, nil
}
