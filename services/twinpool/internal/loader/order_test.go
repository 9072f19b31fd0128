package loader

import (
	"slices"
	"strings"
	"testing"
)

func TestMigrationsRunInTheirToolsOrder(t *testing.T) {
	for name, tc := range map[string]struct{ run, skipped string }{
		"goose":          {"2_a.sql 00010_b.sql 20240101120000_c.sql", "._2_a.sql notes.json"},
		"golang-migrate": {"1_a.up.sql 9_b.up.sql 10_c.up.sql", "1_a.down.sql"},
		"Prisma":         {"0_init/migration.sql 10_a/migration.sql 2_b/migration.sql", "0_init/down.sql"},
		"Flyway": {
			"beforeMigrate.sql z/V1__a.sql V1_2__b.sql V1.2.1__c.sql V1_10__d.sql a/V2__e.sql R__a.sql R__b.sql afterMigrate.sql",
			"U1__a.sql afterClean.sql",
		},
		"a Flyway baseline": {"B2__all.sql V3__c.sql", "B1__old.sql V1__a.sql V2__b.sql"},
	} {
		t.Run(name, func(t *testing.T) {
			var all []File
			for _, path := range slices.Backward(strings.Fields(tc.run + " " + tc.skipped)) {
				all = append(all, File{Path: path, InFolder: true})
			}
			scripts, _, err := arrange(all)
			var got []string
			for _, file := range scripts {
				got = append(got, file.Path)
			}
			if err != nil || strings.Join(got, " ") != tc.run {
				t.Errorf("got %v, %v; want %s", got, err, tc.run)
			}
		})
	}
}

func TestTwoFlywayFilesCannotShareAVersion(t *testing.T) {
	_, _, err := arrange(files("db/V1.0__a.sql", "", "db/V1__b.sql", ""))
	expectFailure(t, err, "db/V1__b.sql", "same version as db/V1.0__a.sql")
}
