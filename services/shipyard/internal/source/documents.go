package source

import (
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/bundlerv1"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/docpath"
)

// notADocument matches what lies beside documents, and is taken only if a pattern is its very path.
var notADocument = lazy.Regexp(
	`(?i)(^|/)(\.|~\$|node_modules/|thumbs\.db$|desktop\.ini$)|\.(png|jpe?g|gif|svg|ico|webp|css|js|woff2?|ya?ml)$`,
)

// patternsIn reads a file of pipelines.
func patternsIn(content []byte) (patterns []string) {
	for _, pipeline := range project.Read[project.Pipeline](content) {
		for _, pattern := range pipeline.Patterns {
			patterns = append(patterns, docpath.Clean(pattern.Value))
		}
	}
	return patterns
}

// collectDocuments adds those that a pipeline names, and those in the pipelines' own folder.
func (p *Project) collectDocuments() {
	patterns := []string{docpath.Folder}
	for _, file := range p.GetFiles() {
		if strings.HasPrefix(file.GetPath(), docpath.Folder+"/") {
			patterns = append(patterns, patternsIn(file.GetContent())...)
		}
	}
	var names []string
	for _, pattern := range patterns {
		add := func(name string) {
			if name == pattern || !notADocument().MatchString(name) {
				names = append(names, name)
			}
		}
		if pattern == "." || !filepath.IsLocal(pattern) {
			continue
		}
		if _, err := os.Stat(p.locate(pattern)); err == nil {
			p.walk(pattern, 0, add)
			continue
		}
		matches, _ := doublestar.Glob(
			os.DirFS(p.dir),
			docpath.Glob(pattern),
			doublestar.WithFilesOnly(),
			doublestar.WithNoFollow(),
		) // The bundler reports a bad one.
		for _, name := range matches {
			p.walk(path.Clean(name), 0, add)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		digest, err := DigestFile(p.locate(name))
		if err != nil {
			p.report(name, "cannot be read: %v", cause(err))
			continue
		}
		p.Documents, p.Paths[digest] = append(p.Documents, &bundlerv1.Document{Path: name, Digest: digest}), p.locate(name)
	}
}
