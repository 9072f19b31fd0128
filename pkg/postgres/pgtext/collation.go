package pgtext

import "strings"

// ReadCollation is an expression for the database's collation. The columns that hold it depend on the version.
const ReadCollation = `(select coalesce(d ->> 'datlocale', d ->> 'daticulocale', d ->> 'datcollate')
	from pg_catalog.pg_database, pg_catalog.to_jsonb(pg_database.*) d where datname = pg_catalog.current_database())`

// ByteOrder is the collation that sorts by code point.
const ByteOrder = "C"

// Language names a collation as ICU does, whichever library provides it: en_US.UTF-8 is en-US.
func Language(collation string) string {
	name, _, _ := strings.Cut(collation, ".")
	switch strings.ToUpper(name) {
	case "", ByteOrder, "POSIX", "PG_UNICODE_FAST":
		return ByteOrder
	}
	return strings.ReplaceAll(name, "_", "-")
}
