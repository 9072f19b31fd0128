package bundle

import (
	"encoding/json"
	"fmt"

	"golang.org/x/mod/semver"

	"github.com/shipyard-dev/shipyard/pkg/version"
)

// ParseManifest refuses a bundle that is too new for this release, before it looks at anything else.
func ParseManifest(data []byte) (m Manifest, err error) {
	_ = json.Unmarshal(data, &m) // A later format may not fit, and the strict reading below reports any other fault.
	if m.Format > Format {
		return m, fmt.Errorf("the bundle has format %d, and Shipyard %s reads format %d", m.Format, version.Version, Format)
	}
	if semver.Compare("v"+m.Requires.Runtime, "v"+version.Version) > 0 {
		return m, fmt.Errorf("the bundle needs Shipyard %s or later, and this is %s", m.Requires.Runtime, version.Version)
	}
	if err := decode(data, &m); err != nil {
		return m, fmt.Errorf("%s: %w", ManifestFile, err)
	}
	return m, nil
}
