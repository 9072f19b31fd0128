package loader

import (
	"bufio"
	_ "embed"
	"io"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/loader/source"
)

var (
	//go:embed supabase.sql
	supabaseSQL string
	//go:embed supabase_outside.sql
	supabaseOutsideSQL string

	// supabaseExtensions exist only there, or reach outside.
	supabaseExtensions = []string{
		"supabase_vault", "pgsodium", "pg_graphql", "pg_net", "pg_cron", "pgjwt", "http", "pg_jsonschema", "pgaudit", "pg_tle",
		"pgtap", "plpgsql_check", "index_advisor", "hypopg", "wrappers", "pg_stat_monitor", "pg_repack", "pgmq",
	}

	// toolTables has the columns of the tables in which migration tools keep their place. A migration may name one.
	toolTables = map[string]string{
		"__diesel_schema_migrations": "version varchar(50) primary key, run_on timestamp not null default current_timestamp",
		"_sqlx_migrations": "version bigint primary key, description text, installed_on timestamptz, success boolean, " +
			"checksum bytea, execution_time bigint",
	}

	createsPlatformSchema = lazy.Regexp(
		`(?i)create\s+schema\s+(?:if\s+not\s+exists\s+)?"?(net|supabase_functions|cron|vault|realtime)\b`)
	createsUsers = lazy.Regexp(`(?i)create\s+table\s+(?:if\s+not\s+exists\s+)?"?auth"?\."?users\b`)
)

// prelude is what the schema's files take for granted, unless they make it themselves.
func (l *loader) prelude(files []File) (prelude []File, err error) {
	var hasUsers, hasOutside bool
	named := map[string]bool{}
	for _, file := range files {
		if file.Part == twinv1.Part_PART_SEED || !file.InFolder && !l.Supabase {
			continue
		}
		if err := eachLine(file, func(line string) {
			for table := range toolTables {
				named[table] = named[table] || strings.Contains(line, table)
			}
			hasUsers = hasUsers || l.Supabase && createsUsers().MatchString(line)
			hasOutside = hasOutside || l.Supabase && createsPlatformSchema().MatchString(line)
		}); err != nil {
			return nil, source.InFile(file.Path, err)
		}
	}
	add := func(needed bool, name, sql string) {
		if needed {
			open := func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(sql)), nil }
			prelude = append(prelude, File{Path: "(built in: " + name + ")", Open: open})
		}
	}
	add(l.Supabase && !hasUsers, "Supabase", supabaseSQL)
	add(l.Supabase && !hasOutside, "Supabase", supabaseOutsideSQL)
	for table, columns := range toolTables {
		add(named[table], table, "create table "+table+" ("+columns+")")
	}
	return prelude, nil
}

func eachLine(file File, see func(string)) error {
	text, done, err := file.text()
	if err != nil {
		return err
	}
	defer done()
	lines := bufio.NewScanner(text)
	for lines.Buffer(nil, source.MaxItemBytes); lines.Scan(); {
		see(lines.Text())
	}
	return lines.Err()
}
