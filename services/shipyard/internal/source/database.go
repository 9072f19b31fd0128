package source

import (
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/sync/errgroup"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

var databaseEndings = []string{".sql", ".sql.gz", ".csv", ".tsv", ".json", ".jsonl"}

func (p *Project) config() *project.Config { return project.ConfigOf(p.Source) }

// collectDatabase adds the files that shipyard.yaml names.
func (p *Project) collectDatabase() {
	database := p.config().Database
	for i, sources := range [][]project.DatabaseSource{database.Schema, database.TwinSchema, database.Seed} {
		for entry, source := range sources {
			p.addEntry(&twinv1.DatabaseFile{Part: twinv1.Part_PART_SCHEMA + twinv1.Part(i), Entry: int32(entry)}, source)
		}
	}
	if p.digestDatabase(); p.databaseHasProblems() {
		p.DatabaseFiles, p.Paths = nil, map[string]string{} // Half a database would only add misleading problems.
	}
}

// digestDatabase names the files that have no digest yet.
func (p *Project) digestDatabase() {
	files := slices.DeleteFunc(
		slices.Clone(p.GetDatabaseFiles()),
		func(f *twinv1.DatabaseFile) bool { return f.GetDigest() != "" },
	)
	errs := make([]error, len(files))
	var hashing errgroup.Group
	hashing.SetLimit(4)
	for i, file := range files {
		hashing.Go(func() error {
			file.Digest, errs[i] = DigestFile(p.locate(file.GetPath()))
			return nil
		})
	}
	_ = hashing.Wait() // Each error is in errs.
	for i, file := range files {
		if p.Paths[file.GetDigest()] = p.locate(file.GetPath()); errs[i] != nil {
			p.report(file.GetPath(), "cannot be read: %v", cause(errs[i]))
		}
	}
}

func (p *Project) databaseHasProblems() bool {
	return slices.ContainsFunc(p.GetProblems(), func(problem *gatev1.Problem) bool {
		top, _, _ := strings.Cut(problem.GetLocation().GetPath(), "/")
		return !slices.Contains(folders, top)
	})
}

// addEntry takes a file that has only its part and entry.
func (p *Project) addEntry(like *twinv1.DatabaseFile, source project.DatabaseSource) {
	name := path.Clean(strings.ReplaceAll(source.Path.Value, `\`, "/"))
	switch _, err := os.Stat(p.locate(name)); {
	case len(source.Command) > 0:
		p.addCommand(like, source)
	case source.Path.Value == "" && source.Node.Kind == yamldoc.Map:
		p.reportAt(source.Node.Pos, "this needs a path or a command")
	case source.Path.Value == "":
	case err != nil:
		p.reportAt(source.Path.Pos, "%s cannot be read: %v", name, cause(err))
	case isArchive(p.locate(name)):
		like.Path = name
		p.addArchive(like)
	default:
		before := len(p.GetDatabaseFiles())
		if p.addFiles(like, name, yamldoc.Values(source.Skip)); len(p.GetDatabaseFiles()) == before {
			p.reportAt(source.Path.Pos, "%s holds no file that ends in %s", name, strings.Join(databaseEndings, ", "))
		}
	}
}

func (p *Project) addFiles(like *twinv1.DatabaseFile, name string, skip []string) {
	seed := like.GetPart() == twinv1.Part_PART_SEED
	p.walk(name, 0, func(file string) {
		lower := strings.ToLower(path.Base(file))
		skips := func(glob string) bool { return doublestar.MatchUnvalidated(glob, strings.TrimPrefix(file, name+"/")) }
		ends := func(ending string) bool { return strings.HasSuffix(lower, ending) }
		switch {
		case slices.ContainsFunc(skip, skips):
		case file == name && !isProgram(file) || slices.ContainsFunc(databaseEndings, ends) || lower == "sqitch.plan":
			p.DatabaseFiles = append(p.DatabaseFiles,
				&twinv1.DatabaseFile{Part: like.GetPart(), Entry: like.GetEntry(), Path: file, InFolder: file != name})
		case isProgram(file) && (file == name || numbered().MatchString(lower)):
			p.report(file, "this is a program, which only its own tool can run; use {command: [...], code: [...]} in place "+
				"of the path, or shipyard init --from-db, or if it changes no schema, {path: FOLDER, skip: [%s]}", path.Base(file))
		case seed && slices.ContainsFunc([]string{".xlsx", ".xls", ".ods", ".yaml", ".yml", ".gz", ".dump"}, ends):
			p.report(file, "this file would not be loaded; save it as one of %s", strings.Join(databaseEndings, ", "))
		}
	})
}

var numbered = lazy.Regexp(`^(v?\d|r__)`)

func isProgram(name string) bool {
	return slices.Contains([]string{".go", ".py", ".rb", ".js", ".ts", ".java", ".kt", ".php", ".exs"}, path.Ext(name)) &&
		!strings.HasSuffix(name, "_test.go")
}

// DigestFile names a file's content.
func DigestFile(name string) (string, error) {
	file, err := os.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return blobs.DigestOf(file)
}
