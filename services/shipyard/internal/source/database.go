package source

import (
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/shipyard-dev/shipyard/pkg/infra/blobs"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/project"
	"github.com/shipyard-dev/shipyard/pkg/project/yamldoc"
)

var databaseEndings = []string{".sql", ".csv", ".tsv", ".json", ".jsonl"}

// config is empty if there is no shipyard.yaml that could be read.
func (p *Project) config() *project.Config {
	if len(p.GetFiles()) > 0 && !strings.Contains(p.GetFiles()[0].GetPath(), "/") {
		if configs := project.Read[project.Config](p.GetFiles()[0].GetContent()); len(configs) > 0 {
			return configs[0]
		}
	}
	return &project.Config{}
}

// collectDatabase adds the files that shipyard.yaml names.
func (p *Project) collectDatabase() {
	database := p.config().Database
	p.addPart(twinv1.Part_PART_SCHEMA, database.Schema)
	p.addPart(twinv1.Part_PART_TWIN_SCHEMA, database.TwinSchema)
	p.addPart(twinv1.Part_PART_SEED, database.Seed)

	errs := make([]error, len(p.GetDatabaseFiles()))
	var hashing errgroup.Group
	hashing.SetLimit(4)
	for i, file := range p.GetDatabaseFiles() {
		hashing.Go(func() error {
			file.Digest, errs[i] = DigestFile(p.locate(file.GetPath()))
			return nil
		})
	}
	_ = hashing.Wait() // Each error is in errs.
	for i, file := range p.GetDatabaseFiles() {
		if p.Paths[file.GetDigest()] = p.locate(file.GetPath()); errs[i] != nil {
			p.report(file.GetPath(), "cannot be read: %v", cause(errs[i]))
		}
	}
	if slices.ContainsFunc(p.GetProblems(), concernsDatabase) {
		p.DatabaseFiles, p.Paths = nil, map[string]string{} // Half a database would only add misleading problems.
	}
}

func concernsDatabase(problem *gatev1.Problem) bool {
	top, _, _ := strings.Cut(problem.GetLocation().GetPath(), "/")
	return !slices.Contains(folders, top)
}

func (p *Project) addPart(part twinv1.Part, setting yamldoc.Text) {
	if setting.Value == "" {
		return
	}
	name, before := path.Clean(strings.ReplaceAll(setting.Value, `\`, "/")), len(p.GetDatabaseFiles())
	complaint := "holds no file that ends in " + strings.Join(databaseEndings, ", ")
	if _, err := os.Stat(p.locate(name)); err != nil {
		complaint = "cannot be read: " + cause(err).Error()
	} else {
		p.walk(name, 0, func(file string) {
			switch ending := strings.ToLower(path.Ext(file)); {
			case file == name || slices.Contains(databaseEndings, ending):
				p.DatabaseFiles = append(p.DatabaseFiles, &twinv1.DatabaseFile{Part: part, Path: file, InFolder: file != name})
			case part == twinv1.Part_PART_SEED &&
				slices.Contains([]string{".xlsx", ".xls", ".ods", ".yaml", ".yml", ".gz", ".dump"}, ending):
				p.report(file, "this file would not be loaded; save it as one of %s", strings.Join(databaseEndings, ", "))
			}
		})
	}
	if len(p.GetDatabaseFiles()) == before {
		p.report(p.GetFiles()[0].GetPath(), "%s %s", name, complaint)
		at := p.GetProblems()[len(p.GetProblems())-1].GetLocation()
		at.Line, at.Column = int32(setting.Line), int32(setting.Column)
	}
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
