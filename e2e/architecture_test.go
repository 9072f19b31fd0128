package e2e

import (
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
)

const module = "github.com/shipyard-dev/shipyard/"

// importsIn has each package's imports from the product, with those of its tests and of every platform.
func importsIn(tree fs.FS) (map[string][]string, error) {
	imports := map[string][]string{}
	return imports, fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." && (entry.Name()[0] == '.' || entry.Name() == "node_modules") {
			return fs.SkipDir
		}
		if err != nil || path.Ext(name) != ".go" {
			return err
		}
		content, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		source, err := parser.ParseFile(token.NewFileSet(), name, content, parser.ImportsOnly)
		if err != nil {
			return err
		}
		own := imports[path.Dir(name)]
		for _, spec := range source.Imports {
			if imported, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), module); ours {
				own = append(own, imported)
			}
		}
		imports[path.Dir(name)] = own
		return nil
	})
}

func serviceOf(pkg string) string {
	if rest, ok := strings.CutPrefix(pkg, "services/"); ok {
		return strings.Split(rest, "/")[0]
	}
	return ""
}

// breaches lists where a tree is not as its docs/internals/architecture.md says.
func breaches(t *testing.T, tree fs.FS) (found []string) {
	imports, err := importsIn(tree)
	page, pageErr := fs.ReadFile(tree, "docs/internals/architecture.md")
	if err != nil || pageErr != nil {
		t.Fatal(err, pageErr)
	}
	users := map[string]map[string]bool{}
	var use func(service, pkg string)
	use = func(service, pkg string) {
		if !strings.HasPrefix(pkg, "pkg/") || users[pkg][service] {
			return
		}
		if users[pkg] == nil {
			users[pkg] = map[string]bool{}
		}
		users[pkg][service] = true
		for _, next := range imports[pkg] {
			use(service, next)
		}
	}
	for pkg, all := range imports {
		from := serviceOf(pkg)
		if from != "" && !strings.Contains(string(page), "| `services/"+from+"` |") {
			found = append(found, "the page has no row for "+from)
		}
		for _, imported := range all {
			if to := serviceOf(imported); to != "" && to != from && from != "shipyard" && !strings.HasPrefix(pkg+"/", "e2e/") {
				found = append(found, pkg+" imports "+imported)
			}
			if from != "" {
				use(from, imported)
			}
		}
	}
	for pkg := range imports {
		if strings.HasPrefix(pkg, "pkg/") && len(users[pkg]) < 2 {
			found = append(found, fmt.Sprintf("%s is not shared: its users are %v", pkg, slices.Collect(maps.Keys(users[pkg]))))
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func TestTheFoldersKeepToTheArchitecture(t *testing.T) {
	if found := breaches(t, os.DirFS(harness.Root)); len(found) > 0 {
		t.Error(strings.Join(found, "\n"))
	}
}

func TestEachBreachOfTheArchitectureIsFound(t *testing.T) {
	importing := func(pkg string) *fstest.MapFile {
		return &fstest.MapFile{Data: []byte(`package p; import _ "` + module + pkg + `"`)}
	}
	sound := fstest.MapFS{
		"docs/internals/architecture.md": {Data: []byte("| `services/a` |\n| `services/b` |\n| `services/shipyard` |")},
		"pkg/deep/p.go":                  {Data: []byte("package p")}, "pkg/shared/p.go": importing("pkg/deep"),
		"services/a/p.go": importing("pkg/shared"), "services/b/p.go": importing("pkg/shared"),
		"services/shipyard/p.go": importing("services/a"),
	}
	for want, added := range map[string]fstest.MapFS{
		"":                                         {},
		"services/a imports services/b":            {"services/a/q_test.go": importing("services/b")},
		"services/a imports services/shipyard":     {"services/a/q_darwin.go": importing("services/shipyard")},
		"pkg/shared imports services/a":            {"pkg/shared/q.go": importing("services/a")},
		"the page has no row for c":                {"services/c/p.go": importing("pkg/shared")},
		"pkg/own is not shared: its users are [a]": {"pkg/own/p.go": importing("pkg/deep"), "services/a/q.go": importing("pkg/own")},
	} {
		maps.Copy(added, sound)
		if got := strings.Join(breaches(t, added), "\n"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// The README's go install runs in the workspace, and everything else with GOWORK=off.
func TestTheWorkspaceBuildsWithTheTestedVersions(t *testing.T) {
	t.Parallel()
	modules := func(workspace string) string {
		list := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{.Path}} {{.Version}}{{end}}", "./services/shipyard")
		list.Dir, list.Env, list.Stderr = harness.Root, append(os.Environ(), "GOWORK="+workspace), t.Output()
		out, err := list.Output()
		if err != nil {
			t.Fatal(err)
		}
		return string(out)
	}
	alone := modules("off")
	for module := range strings.Lines(modules(filepath.Join(harness.Root, "go.work"))) {
		if !strings.Contains(alone, module) {
			t.Errorf("only the workspace builds with %s", module)
		}
	}
}
