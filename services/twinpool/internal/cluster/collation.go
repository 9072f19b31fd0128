package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/loader"
)

// The operating system's locale is taken if the server has it, and else ICU's for the same language.
const findLocale = `
select options from (
  select 1, format('lc_collate %L lc_ctype %L', collcollate, collctype) from pg_collation
  where collprovider = 'c' and collencoding = pg_char_to_encoding('UTF8') and strpos($1, '.') > 0
    and lower(replace(collname, '-', '')) = lower(replace($1, '-', ''))
  union all
  select 2, format('locale_provider icu icu_locale %L', $2::text) from pg_collation
  where collprovider = 'i' and lower(collname) = lower(regexp_replace($2, '(-u-|@).*', '')) || '-x-icu'
) found (choice, options) order by choice limit 1`

// localeOptions returns the options of CREATE DATABASE that give it the collation.
func (c *Cluster) localeOptions(ctx context.Context, collation string) (options string, err error) {
	language := pgtext.Language(collation)
	if language == pgtext.ByteOrder {
		return "lc_collate 'C'", nil
	}
	err = c.admin.QueryRow(ctx, findLocale, collation, language).Scan(&options)
	if errors.Is(err, pgx.ErrNoRows) {
		return "", &loader.Failure{Path: "shipyard.yaml", Message: fmt.Sprintf(
			"the twins' Postgres has no collation %q; install that locale, or set database.collation to one such as en_US.UTF-8 or C",
			collation,
		)}
	}
	return options, err
}
