package twinpool

import (
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// inTimeZone puts the keeper's transaction in the project's zone. Its session stays in UTC, as the journal is.
func (s *slot) inTimeZone() []pgtext.Statement {
	if s.timeZone == "" {
		return nil
	}
	return []pgtext.Statement{pgtext.SQL("select pg_catalog.set_config('timezone', $1, true)", s.timeZone)}
}

var (
	zonedTime  = lazy.Regexp(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d+)?[+-]\d\d(:\d\d){0,2}`)
	zonedTypes = []uint32{pgtype.TimestamptzOID, pgtype.TimestamptzArrayOID, pgtype.TstzrangeOID, pgtype.TstzmultirangeOID}
)

// spellInUTC writes a result's times as a diff does, since grading matches the two by their text.
func spellInUTC(result pgtext.Result) {
	for i, field := range result.Fields {
		if !slices.Contains(zonedTypes, field.DataTypeOID) {
			continue
		}
		for _, row := range result.Rows {
			if row[i] != nil {
				row[i] = []byte(zonedTime().ReplaceAllStringFunc(string(row[i]), inUTC))
			}
		}
	}
}

func inUTC(text string) string {
	const layout = "2006-01-02 15:04:05.999999-07"
	for _, minutes := range []string{"", ":00", ":00:00"} {
		if t, err := time.Parse(layout+minutes, text); err == nil {
			return t.UTC().Format(layout)
		}
	}
	return text
}
