// Package version names this release.
package version

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
)

// Version follows semantic versioning.
const Version = "0.1.0"

// Describe adds the commit, if the build knows it, and the platform.
func Describe() string {
	details := []string{runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range build.Settings {
			if setting.Key == "vcs.revision" {
				details = append(details, fmt.Sprintf("commit %.12s", setting.Value))
			} else if setting.Key == "vcs.modified" && setting.Value == "true" {
				details = append(details, "modified")
			}
		}
	}
	return Version + " (" + strings.Join(details, ", ") + ")"
}
