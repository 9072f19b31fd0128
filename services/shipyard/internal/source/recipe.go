package source

import (
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	apps "github.com/shipyard-dev/shipyard/pkg/app"
	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/codedigest"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

// A Recipe is a part of the database that is not SQL yet: an archive of pg_dump's, or else a command.
type Recipe struct {
	// Key changes whenever the SQL would.
	Key     string
	Archive string
	App     bundle.App
}

// A Maker returns the path of a recipe's SQL. The project has the database files that come before it.
type Maker func(soFar *Project, recipe Recipe) (path string, err error)

// isArchive reports whether a path is a dump in the custom, tar or directory format.
func isArchive(name string) bool {
	if _, err := os.Stat(filepath.Join(name, "toc.dat")); err == nil {
		return true
	}
	file, err := os.Open(name)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, int64(len("toc.dat\x00"))))
	return strings.HasPrefix(string(start), "PGDMP") || string(start) == "toc.dat\x00"
}

func (p *Project) addArchive(file *twinv1.DatabaseFile) {
	archive := p.locate(file.GetPath())
	// The table of contents has the time of the dump.
	digest, err := DigestFile(filepath.Join(archive, "toc.dat"))
	if err != nil {
		digest, err = DigestFile(archive)
	}
	if err != nil {
		p.report(file.GetPath(), "cannot be read: %v", cause(err))
		return
	}
	file.Path += " as SQL"
	p.make(file, Recipe{Archive: archive}, digest)
}

func (p *Project) addCommand(file *twinv1.DatabaseFile, source project.DatabaseSource) {
	name := strings.ToLower(strings.TrimPrefix(file.GetPart().String(), "PART_"))
	app := bundle.App{Name: name, Command: yamldoc.Values(source.Command), Env: yamldoc.Values(source.Env)}
	code := yamldoc.Values(source.Code)
	digest, err := codedigest.Of(p.dir, code)
	file.Path = "the dump after " + path.Base(app.Command[0]) + ", for " + name
	switch script := codedigest.Omitted(p.dir, code, app.Command); {
	case source.Path.Given():
		p.reportAt(source.Path.Pos, "give either a path or a command")
	case file.GetPart() != twinv1.Part_PART_SEED && len(p.GetDatabaseFiles()) > 0:
		p.reportAt(source.Node.Pos, "a schema command starts from an empty database, so it must be the first entry of schema")
	case len(code) == 0:
		p.reportAt(source.Node.Pos, "a command needs code: the files and folders after whose change it must run again")
	case script != "":
		p.reportAt(source.Node.Pos, "the command runs %s, which code leaves out; add it, so that a change to it is noticed", script)
	case err != nil:
		p.reportAt(source.Node.Pos, "the command's code cannot be read: %v", err)
	default:
		if p.digestDatabase(); !p.databaseHasProblems() {
			p.make(file, Recipe{App: app}, digest, app, apps.Inherited(app.Env), p.TwinDatabase())
		}
	}
}

func (p *Project) make(file *twinv1.DatabaseFile, recipe Recipe, key ...any) {
	recipe.Key = strings.TrimPrefix(blobs.Digest([]byte(exact.String(key))), "sha256:")
	made, err := p.maker(p, recipe)
	if err == nil {
		file.Digest, err = DigestFile(made)
	}
	if err != nil {
		p.report(file.GetPath(), "cannot be made: %v", err)
		return
	}
	p.DatabaseFiles, p.Paths[file.GetDigest()] = append(p.DatabaseFiles, file), made
}
