// Package source gathers the files of a project folder for upload. It reports what would otherwise
// be passed over in silence, and leaves what the files say to the bundler.
package source

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/docpath"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
	"github.com/shipyard-dev/shipyard/pkg/tool/upstream"
)

const (
	maxFile    = 16 << 20
	maxProject = 256 << 20
	maxFiles   = 100_000
	maxDepth   = 16
)

// A Project is a folder's files. Those of the database stay on disk until they are asked for.
type Project struct {
	*bundlerv1.Source
	// Paths maps the digest of a database file or a document to where it is.
	Paths map[string]string
	// External has ByCommand or ByURL for each external agent.
	External map[string]string

	dir          string
	maker        Maker
	bytes, files int
}

var folders = []string{"agents", "blocks", "packs", "policies", "servers", "tools", upstream.Folder, docpath.Folder}

// Collect reads a project. An error means that there is none, or that it is too large.
func Collect(dir string, maker Maker) (*Project, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	p := &Project{Source: &bundlerv1.Source{}, Paths: map[string]string{}, dir: dir, maker: maker}
	for _, entry := range entries {
		if name := entry.Name(); isConfig(name) {
			p.read(name)
		}
	}
	if len(p.GetFiles())+len(p.GetProblems()) == 0 {
		if dir == "." {
			dir = "this folder"
		}
		return nil, fmt.Errorf("%s has no shipyard.yaml; give the project's folder with -C, or start one with: shipyard init", dir)
	}
	for _, entry := range entries {
		if name := entry.Name(); slices.Contains(folders, name) {
			p.walk(name, 0, p.addProjectFile)
		} else if name == project.FixturesFolder {
			p.collectFixtures()
		} else {
			p.checkStray(name, entries)
		}
	}
	p.collectDatabase()
	p.collectDocuments()
	p.collectCode()
	if p.bytes > maxProject || p.files > maxFiles {
		return nil, fmt.Errorf(
			"the project is past the limit of %d files, or %d MiB apart from its database",
			maxFiles,
			maxProject>>20,
		)
	}
	return p, nil
}

// collectFixtures reports nothing, since an application may keep its own fixtures there. A scenario misses what it names.
func (p *Project) collectFixtures() {
	entries, _ := os.ReadDir(p.locate(project.FixturesFolder))
	for _, entry := range entries {
		name := path.Join(project.FixturesFolder, entry.Name())
		if info, err := os.Stat(p.locate(name)); err == nil && isYAML(name) && info.Mode().IsRegular() && info.Size() <= maxFile {
			p.read(name)
		}
	}
}

func stem(name string) string { return strings.TrimSuffix(path.Base(name), path.Ext(name)) }

func isYAML(name string) bool {
	return strings.EqualFold(path.Ext(name), ".yaml") || strings.EqualFold(path.Ext(name), ".yml")
}

func (p *Project) report(name, format string, args ...any) {
	p.Problems = append(p.Problems, &gatev1.Problem{
		Location: &gatev1.Location{Path: strings.ToValidUTF8(name, "?")},
		Message:  strings.ToValidUTF8(fmt.Sprintf(format, args...), "?"),
	})
}

// reportAt reports a problem in shipyard.yaml.
func (p *Project) reportAt(at yamldoc.Pos, format string, args ...any) {
	p.report(p.GetFiles()[0].GetPath(), format, args...)
	location := p.GetProblems()[len(p.GetProblems())-1].GetLocation()
	location.Line, location.Column = int32(at.Line), int32(at.Column)
}

func (p *Project) locate(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(p.dir, name)
}

func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// walk follows links, so that projects can share a pack.
func (p *Project) walk(name string, depth int, visit func(name string)) {
	if p.files++; p.files > maxFiles || p.bytes > maxProject {
		return
	}
	info, err := os.Stat(p.locate(name))
	var entries []fs.DirEntry
	switch {
	case err != nil:
	case strings.ToValidUTF8(name, "") != name:
		err = errors.New("its name is not UTF-8")
	case info.Mode().IsRegular():
		visit(name)
	case depth > maxDepth:
		err = fmt.Errorf("folders are nested deeper than the limit of %d", maxDepth)
	case info.IsDir():
		entries, err = os.ReadDir(p.locate(name))
	}
	if err != nil {
		p.report(name, "cannot be read: %v", cause(err))
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") && entry.Name() != "node_modules" {
			p.walk(path.Join(name, entry.Name()), depth+1, visit)
		}
	}
}

// almostYAML matches the endings of a file that was meant to be read.
var almostYAML = lazy.Regexp(`(?i)\.(y[aml]{1,4}|ya?ml\.txt|json)$|/[^./A-Z]+$`)

func (p *Project) addProjectFile(name string) {
	switch {
	case strings.HasPrefix(name, "blocks/"):
		if strings.EqualFold(path.Ext(name), ".md") {
			p.read(name)
		}
	case strings.HasPrefix(name, upstream.Folder+"/"):
		if path.Ext(name) == ".json" {
			p.read(name)
		}
	case isYAML(name):
		p.read(name)
	case almostYAML().MatchString(name) && !strings.HasPrefix(name, docpath.Folder+"/"):
		p.report(name, "this file would not be read; end its name with .yaml, or move it")
	}
}

func (p *Project) read(name string) {
	file, err := os.Open(p.locate(name))
	var content []byte
	if err == nil {
		defer file.Close()
		content, err = io.ReadAll(io.LimitReader(file, maxFile+1))
	}
	switch {
	case err != nil:
		p.report(name, "cannot be read: %v", cause(err))
	case len(content) > maxFile:
		p.report(name, "this file is larger than the limit of %d MiB; split it", maxFile>>20)
	default:
		p.bytes += len(content)
		p.Files = append(p.Files, &bundlerv1.SourceFile{Path: name, Content: content})
	}
}

// checkStray finds policies under a misspelt name. Any other misplaced item is missed by what names it.
func (p *Project) checkStray(name string, entries []fs.DirEntry) {
	lower := strings.ToLower(stem(name))
	if lower != "policy" && levenshtein.ComputeDistance(lower, "policies") > 2 {
		return
	}
	if lower == "policy" && slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "policies" }) {
		return
	}
	p.walk(name, 0, func(file string) {
		if isYAML(file) {
			p.report(file, "this file would not be read; policies belong in the folder policies/")
		}
	})
}
