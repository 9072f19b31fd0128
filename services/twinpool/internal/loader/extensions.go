package loader

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// harmlessExtensions need a superuser to install, yet give their users no file, program or socket.
var harmlessExtensions = []string{
	"address_standardizer", "autoinc", "bloom", "earthdistance", "h3", "hll", "hypopg", "insert_username", "intagg",
	"ip4r", "moddatetime", "pg_buffercache", "pg_freespacemap", "pg_stat_statements", "pg_uuidv7", "pg_visibility",
	"pgrouting", "pgrowlocks", "pgstattuple", "postgis", "postgis_sfcgal", "postgis_topology", "rum", "sslinfo", "vector",
}

// disarmedExtensions lose their means of connecting in the transaction that installs them.
var disarmedExtensions = []string{"dblink", "postgres_fdw", "file_fdw"}

type extension struct{ trusted, allowed bool }

func readExtensions(ctx context.Context, admin *pgx.Conn, vouchedFor []string) (map[string]extension, error) {
	allowed := slices.Concat(harmlessExtensions, disarmedExtensions, vouchedFor)
	var (
		extensions = map[string]extension{}
		name       string
		trusted    bool
	)
	rows, _ := admin.Query(ctx, `select name::text, v.trusted or not v.superuser from pg_catalog.pg_available_extensions e
		join pg_catalog.pg_available_extension_versions v using (name) where v.version = e.default_version`)
	_, err := pgx.ForEachRow(rows, []any{&name, &trusted}, func() error {
		extensions[name] = extension{trusted: trusted, allowed: slices.Contains(allowed, name)}
		return nil
	})
	return extensions, err
}

func (l *loader) skips(extension string) bool {
	return slices.Contains(l.SkipExtensions, extension) || l.Supabase && slices.Contains(supabaseExtensions, extension)
}

const skipAdvice = "; if no table needs it, leave it out with database.skip_extensions"

// extensionStatement handles statements on extensions and foreign-data wrappers. A refusal is
// SQL that fails, because the statement may be in a branch of a block that is never taken.
func (l *loader) extensionStatement(s *statement) step {
	switch {
	case s.starts("create foreign"):
		return step{sql: call("create_wrapper", s.at(4).Value())}
	case s.starts("drop foreign"), s.starts("alter") && s.at(3).Is("update"):
		return step{}
	case l.skips(s.at(s.skip(2, "if not exists", "if exists")).Value()):
		return step{}
	case !s.starts("create"):
		return step{sql: s.sql}
	}
	at := s.skip(2, "if not exists")
	name := s.at(at).Value()
	e, available := l.extensions[name]
	switch {
	case e.trusted:
		if version := s.find(at+1, "version"); version >= 0 && s.isName(version+1) {
			s.replace(version, version+2, "")
		}
		return step{sql: s.edited()}
	case e.allowed:
		return step{sql: call("create_extension", name, s.at(s.after(at+1, "schema")).Value())}
	case strings.HasSuffix(name, "_fdw"): // Disarmed, it would be no more than its name.
		return step{sql: call("create_wrapper", name)}
	case available:
		return step{sql: call("refuse", insufficientPrivilege, fmt.Sprintf(
			"extension %q is not allowed on a twin: it needs a superuser, and is not known to stay inside the database"+skipAdvice,
			name,
		))}
	}
	return step{sql: call("refuse", "0A000", fmt.Sprintf(
		"extension %q is not installed in the Postgres %d that runs the twins; install it there, or use a Postgres that has it"+skipAdvice,
		name,
		l.version,
	))}
}
