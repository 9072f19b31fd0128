package bundle

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/project/codedigest"
)

// CodeFolder is where an exported bundle has the code of the apps that it starts. The manifest names
// that code by its digests, and not file by file, so that a server never stores it.
const CodeFolder = "app"

// LiveApps are those that run-bundle starts: the upstreams on stdio.
func (b *Bundle) LiveApps() (apps []App) {
	for _, app := range b.Server.Apps {
		if slices.ContainsFunc(b.Upstreams, func(u Upstream) bool { return u.URL == "" && u.App == app.Name }) {
			apps = append(apps, app)
		}
	}
	return apps
}

// CodePaths lists the files and folders of their code.
func (b *Bundle) CodePaths() (paths []string) {
	for _, app := range b.LiveApps() {
		paths = append(paths, app.Code...)
	}
	return paths
}

// CheckCode makes sure that the files are the code that was gated, and nothing else.
func (b *Bundle) CheckCode(files codedigest.Files) error {
	for _, app := range b.LiveApps() {
		if files.Under(app.Code).Digest() != app.CodeDigest {
			return fmt.Errorf("the code of app %s is missing, or has been changed since it was gated", app.Name)
		}
	}
	gated := files.Under(b.CodePaths())
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if _, ok := gated[name]; !ok {
			return fmt.Errorf("%s/%s is not part of the bundle", CodeFolder, name)
		}
	}
	return nil
}

var gatePort = lazy.Regexp(`\$\{(\w+_)?PORT\}`)

// LiveEnv is an app's env outside a gate. A value that names a port of the gate's, as of a companion,
// means nothing there, so that variable is required of the place where the bundle runs.
func (a App) LiveEnv() (env []string, read []Variable) {
	for _, entry := range a.Env {
		name, value, given := strings.Cut(entry, "=")
		if required := gatePort().MatchString(value); required || !given {
			entry, read = name, append(read, Variable{Name: name, Required: required})
		}
		env = append(env, entry)
	}
	return env, read
}

// appReferences spells the variables that live apps read as a tool would.
func (b *Bundle) appReferences() (references []string) {
	for _, app := range b.LiveApps() {
		_, read := app.LiveEnv()
		for _, variable := range read {
			if !variable.Required {
				variable.Name += ":-"
			}
			references = append(references, "${"+variable.Name+"}")
		}
	}
	return references
}
