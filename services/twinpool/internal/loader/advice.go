package loader

import (
	"errors"
	"fmt"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

const otherWays = "have its own tool run it with schema: {command: [...]}, or dump a migrated database with shipyard init --from-db"

// placeholder matches those of Go's and Jinja's templates, Flyway, ERB and psql.
var placeholder = lazy.Regexp(`\{\{|\{%|\$\{\w|<%|[\s(=]:['"]?[A-Za-z_]`)

// advise adds the way forward to a failure that is not a mistake in the file. Cause is the server's own error.
func (l *loader) advise(err, cause error, sql string) error {
	failure, ok := errors.AsType[*Failure](err)
	fault := pgtext.QueryFault(cause)
	if !ok || fault == nil {
		return err
	}
	switch code := fault.Code; {
	case code == "42601" && placeholder().MatchString(sql):
		failure.Message += "; this looks like a template, whose placeholders are not filled, so " + otherWays
	case code == insufficientPrivilege && fault.Routine != "exec_stmt_raise":
		failure.Message += "; a twin loads with no superuser, so " + otherWays
	case code == "42601" || code == "42883" || code == undefinedObject:
		const format = "; the twins run on Postgres %d, so if this is for a newer one, name its programs in SHIPYARD_POSTGRES_BIN"
		failure.Message += fmt.Sprintf(format, l.version)
	}
	return err
}
