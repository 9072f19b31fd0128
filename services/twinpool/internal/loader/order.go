package loader

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

var (
	flywayVersioned = lazy.Regexp(`^([VUB])(\d+(?:[._]\d+)*)(?:__.*)?\.(?i:sql)$`)
	flywayCallback  = lazy.Regexp(`^(before|after)([A-Z][A-Za-z]+)(?:__.*)?\.sql$`)
	downFile        = lazy.Regexp(`(?i)(^|\.)down\.sql$`)
	dieselFolder    = lazy.Regexp(`^(\d{14}|\d{4}-\d\d-\d\d-[\d-]+)_`)
	digitRun        = lazy.Regexp(`\d+`)
)

// The stages of a folder. Only Flyway has more than one.
const (
	beforeStage = iota
	versionedStage
	repeatableStage
	afterStage
	neverRun
)

type migration struct {
	File
	stage int
	key   string
	// flyway is V for a migration, B for a baseline, U for an undo, and else empty.
	flyway string
}

// arrange returns one entry's SQL files in the order to run them, and its files of rows.
func arrange(files []File) (scripts, tables []File, err error) {
	slices.SortStableFunc(files, func(a, b File) int { return cmp.Compare(a.Path, b.Path) })
	if i := slices.IndexFunc(files, func(f File) bool { return path.Base(f.Path) == "sqitch.plan" }); i >= 0 {
		scripts, err = bySqitchPlan(files[i], files)
		return scripts, nil, err
	}
	if slices.ContainsFunc(files, ofDiesel) { // Diesel reads no other file.
		files = slices.DeleteFunc(files, func(f File) bool { return path.Base(f.Path) != "up.sql" })
	}
	var migrations []migration
	for _, file := range files {
		base := path.Base(file.Path)
		extension := path.Ext(strings.TrimSuffix(strings.ToLower(base), ".gz"))
		rows := slices.Contains([]string{".csv", ".tsv", ".json", ".jsonl"}, extension)
		switch {
		case file.InFolder && (strings.HasPrefix(base, ".") || strings.HasPrefix(base, "~$")): // An editor's.
		case rows && file.Part == twinv1.Part_PART_SEED:
			tables = append(tables, file)
		case !file.InFolder:
			scripts = append(scripts, file)
		case extension == ".sql":
			migrations = append(migrations, classify(file))
		}
	}
	slices.SortStableFunc(migrations, func(a, b migration) int {
		return cmp.Or(cmp.Compare(a.stage, b.stage), cmp.Compare(a.key, b.key))
	})
	var baseline, previous migration
	for _, m := range migrations {
		if m.flyway == "B" {
			baseline = m
		}
	}
	for _, m := range migrations {
		if m.stage == neverRun || m.flyway != "" && m.key <= baseline.key && m.Path != baseline.Path {
			continue
		}
		if m.flyway == "V" && previous.flyway == "V" && m.key == previous.key {
			return nil, nil, &Failure{Path: m.Path, Message: "has the same version as " + previous.Path}
		}
		scripts, previous = append(scripts, m.File), m
	}
	return scripts, tables, nil
}

func ofDiesel(file File) bool {
	return file.InFolder && path.Base(file.Path) == "up.sql" && dieselFolder().MatchString(path.Base(path.Dir(file.Path)))
}

func classify(file File) migration {
	base := strings.TrimSuffix(path.Base(file.Path), ".gz")
	m := migration{File: file, stage: versionedStage, key: byNumbers(file.Path)}
	versioned, callback := flywayVersioned().FindStringSubmatch(base), flywayCallback().FindStringSubmatch(base)
	switch {
	case downFile().MatchString(base), versioned != nil && versioned[1] == "U":
		m.stage = neverRun
	case versioned != nil:
		m.flyway, m.key = versioned[1], byNumbers(strings.ReplaceAll(versioned[2], "_", "."))
		for zero := byNumbers(".0"); strings.HasSuffix(m.key, zero); {
			m.key = strings.TrimSuffix(m.key, zero)
		}
	case strings.HasPrefix(base, "R__"):
		m.stage, m.key = repeatableStage, strings.ReplaceAll(strings.TrimSuffix(base, path.Ext(base)), "_", " ")
	case callback != nil && callback[2] == "Migrate" && callback[1] == "before":
		m.stage = beforeStage
	case callback != nil && callback[1] == "after" && (callback[2] == "Migrate" || callback[2] == "MigrateApplied"):
		m.stage = afterStage
	case callback != nil && otherFlywayEvent().MatchString(callback[2]):
		m.stage = neverRun
	case base == "migration.sql": // Prisma compares its folders' names as text.
		m.key = path.Dir(file.Path)
	case ofDiesel(file):
		// Diesel compares versions as text, without their hyphens.
		version, name, _ := strings.Cut(path.Base(path.Dir(file.Path)), "_")
		m.key = strings.ReplaceAll(version, "-", "") + " " + name
	}
	return m
}

var otherFlywayEvent = lazy.Regexp(
	`^(Each|Migrate|Undo|Clean|Info|Validate|Baseline|Repair|Connect|Repeatables|Versioned)`,
)

// byNumbers gives a key under which 2 sorts before 10: each number is led by its length.
func byNumbers(name string) string {
	return digitRun().ReplaceAllStringFunc(name, func(digits string) string {
		digits = strings.TrimLeft(digits, "0")
		return "0" + string(rune('0'+len(digits))) + digits
	})
}
