// Package docpath says which of a project's files a pipeline's patterns and people's names stand for.
package docpath

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
)

const (
	// Folder holds the pipelines, and may hold documents.
	Folder = "knowledge"
	// addedSuffix ends the name of the folder for a pipeline's documents that came through the API.
	addedSuffix = ".added"
)

var (
	letter  = lazy.Regexp(`[a-zA-Z]`)
	special = lazy.Regexp(`[*?[\]{}]`)
)

// Added is where a document that is added to a pipeline stands.
func Added(pipeline, name string) string { return path.Join(Folder, pipeline+addedSuffix, name) }

// AddedTo returns the pipeline that a document was added to, if it was.
func AddedTo(document string) (pipeline string, added bool) {
	parts := strings.Split(document, "/")
	if len(parts) != 3 || parts[0] != Folder {
		return "", false
	}
	return strings.CutSuffix(parts[1], addedSuffix)
}

// Clean spells a pattern as a document's path is spelt.
func Clean(pattern string) string { return path.Clean(strings.ReplaceAll(pattern, `\`, "/")) }

// Matches reports whether a pattern is the document, its folder, or a glob for it.
func Matches(pattern, document string) bool {
	pattern = Clean(pattern)
	return pattern == document || strings.HasPrefix(document, pattern+"/") ||
		doublestar.MatchUnvalidated(Glob(pattern), document)
}

// Glob makes a pattern's ending match in either case, so that *.pdf takes SCAN.PDF too.
func Glob(pattern string) string {
	ending := path.Ext(pattern)
	if !strings.ContainsAny(pattern, "*?{") || strings.ContainsAny(ending, "[]") {
		return pattern
	}
	return strings.TrimSuffix(pattern, ending) + letter().ReplaceAllStringFunc(ending, func(l string) string {
		return "[" + strings.ToLower(l) + strings.ToUpper(l) + "]"
	})
}

// Ending lists the documents that a name stands for: the one with that path, or else those whose path ends so.
func Ending(name string, documents []string) []string {
	if name = Clean(name); slices.Contains(documents, name) {
		return []string{name}
	}
	return slices.DeleteFunc(slices.Clone(documents), func(document string) bool { return !strings.HasSuffix(document, "/"+name) })
}

// Globs spells a person's filter: the end of some documents' paths, or else a glob or folder at any depth.
func Globs(name string, documents []string) []string {
	if name = Clean(name); len(Ending(name, documents)) > 0 {
		return []string{"**/" + special().ReplaceAllString(name, `\$0`)}
	}
	return []string{"**/" + Glob(name), "**/" + name + "/**"}
}

// Find returns the one document that a name stands for.
func Find(name string, documents []string) (string, error) {
	switch found := Ending(name, documents); len(found) {
	case 0:
		names := slices.Clone(documents)
		for _, document := range documents {
			names = append(names, path.Base(document))
		}
		return "", fmt.Errorf("unknown document %q%s", name, suggest.Hint(name, names))
	case 1:
		return found[0], nil
	default:
		return "", fmt.Errorf("%q could be %s or %s; give its whole path", name, found[0], found[1])
	}
}
