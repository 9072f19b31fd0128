package starter

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

// Times, flags and small numbers hold no secret, whatever they are called.
const columnsQuery = `
select attrelid || '.' || attnum, case n.nspname when 'public' then c.relname::text else n.nspname || '.' || c.relname end, attname::text
from pg_catalog.pg_attribute
join pg_catalog.pg_class c on c.oid = attrelid
join pg_catalog.pg_namespace n on n.oid = c.relnamespace
join pg_catalog.pg_type t on t.oid = atttypid
where c.relkind in ('r', 'p') and not c.relispartition and n.nspname !~ '^pg_' and n.nspname <> 'information_schema'
  and attnum > 0 and not attisdropped and (t.typcategory in ('S', 'U', 'A') or attname ~* '(^|_)(pin|otp|cvv|cvc|ssn)$')
  and not exists (select from pg_catalog.pg_depend where classid = 'pg_class'::regclass and objid = c.oid and deptype = 'e')
order by c.relname, n.nspname, attnum`

var (
	camelHump = lazy.Regexp(`([a-z0-9])([A-Z])`)
	// A secret's word ends the name, but for a word that says in which form it is kept. So token_type is none.
	secretColumn = lazy.Regexp(
		`(pass(word|wd|phrase|code)|secret|token|credential|(api|private|access|signing|encryption|session|auth|license|master)_?key|` +
			`(^|_)(pwd|pw|pass|salt|pin|otp|totp|jwt|cvv|cvc|ssn|card_number|(recovery|backup|auth|verification|reset|security)_code)|secret_key)s?` +
			`(_?(hash|hashed|digest|salt|enc|encrypted|ciphertext|value|new|current|key))*$|^(encrypted|hashed)_|^(key|session)_(hash|digest|data)$`,
	)
	// In such a table, a column with a plain name is the secret.
	secretTable = lazy.Regexp(`(token|secret|credential|session|password|(^|_|api)key)s?$`)
	plainColumn = lazy.Regexp(`^(key|value|hash|digest|code)$`)
)

// LooksSecret goes by the names of a table and its column.
func LooksSecret(table, column string) bool {
	snake := func(name string) string {
		return notInName().ReplaceAllString(strings.ToLower(camelHump().ReplaceAllString(name, "${1}_$2")), "_")
	}
	return secretColumn().MatchString(snake(column)) ||
		secretTable().MatchString(snake(table)) && plainColumn().MatchString(snake(column))
}

// secrets has the same columns as TABLE.COLUMN and as OID.NUMBER.
type secrets struct{ names, ids []string }

// findSecrets goes by names and types alone.
func findSecrets(ctx context.Context, conn *pgx.Conn) (secrets, error) {
	found := secrets{ids: []string{}}
	var id, table, column string
	rows, _ := conn.Query(ctx, columnsQuery)
	_, err := pgx.ForEachRow(rows, []any{&id, &table, &column}, func() error {
		if LooksSecret(table, column) {
			found.names, found.ids = append(found.names, table+"."+column), append(found.ids, id)
		}
		return nil
	})
	return found, err
}
