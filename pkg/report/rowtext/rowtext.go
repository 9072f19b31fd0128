// Package rowtext puts changed rows into words, for every interface that shows them as text.
package rowtext

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/report/words"
)

// Sign is +, ~ or - for a row, and ! for a command.
func Sign(change *twinv1.Change) string {
	switch {
	case change.GetCommand() != "":
		return "!"
	case change.GetBefore() == nil:
		return "+"
	case change.GetAfter() == nil:
		return "-"
	}
	return "~"
}

// Values has a whole row that came or went, or the key and the changed columns of an update. It clips each value.
func Values(change *twinv1.Change, longest int) string {
	var values []string
	if change.GetCommand() != "" {
		values = append(values, change.GetCommand())
	}
	for i, column := range change.GetColumns() {
		before, after := spellCell(change.GetBefore(), i), spellCell(change.GetAfter(), i)
		switch {
		case before == "" || after == "":
			values = append(values, column+"="+words.Clip(before+after, longest))
		case before != after:
			values = append(values, column+": "+words.Clip(before, longest)+" → "+words.Clip(after, longest))
		case len(change.GetPrimaryKey()) == 0 || slices.Contains(change.GetPrimaryKey(), column):
			values = append(values, column+"="+words.Clip(before, longest))
		}
	}
	return strings.Join(values, "  ")
}

// spellCell is empty only if there is no row.
func spellCell(row *twinv1.Row, i int) string {
	if row == nil {
		return ""
	}
	switch text := row.GetCells()[i].GetText(); {
	case row.GetCells()[i].Text == nil:
		return "null"
	case text == "" || text == "null" || strings.ContainsAny(text, " \t\n") && !strings.HasPrefix(text, "{"):
		return strconv.Quote(text)
	default:
		return text
	}
}

// LongestLive is how much is shown of a live row's value, since a person may decide by it.
const LongestLive = 2000

// Line spells a live row, with its sign and its table.
func Line(change *twinv1.Change) string {
	return Sign(change) + " " + change.GetTable() + "  " + Values(change, LongestLive)
}

// Counts says how many rows a call wrote to each table.
func Counts(written *gatev1.Written) string {
	var tables []string
	for _, count := range written.GetCounts() {
		var kinds []string
		for i, rows := range []int64{count.GetInserted(), count.GetUpdated(), count.GetDeleted()} {
			if rows > 0 {
				kinds = append(kinds, fmt.Sprint(rows, " ", []string{"inserted", "updated", "deleted"}[i]))
			}
		}
		if count.GetWhole() {
			kinds = append(kinds, "emptied or altered as a whole")
		}
		tables = append(tables, count.GetTable()+": "+strings.Join(kinds, ", "))
	}
	if len(tables) == 0 {
		return "no rows"
	}
	return strings.Join(tables, "; ")
}

// Notes are sentences on what a call's rows do not show.
func Notes(written *gatev1.Written) (notes []string) {
	if more := written.GetMoreChanges(); more > 0 {
		notes = append(notes, "There "+map[bool]string{true: "is ", false: "are "}[more == 1]+
			words.Count(more, "more row", "more rows")+", not shown here.")
	}
	for _, count := range written.GetCounts() {
		if count.GetUntested() {
			notes = append(notes, "Flagged: this tool never wrote to "+count.GetTable()+" in the gate.")
		}
		if count.GetUncovered() {
			notes = append(notes, "The journal does not cover "+count.GetTable()+", so its rows are only counted.")
		}
		if why := WhyUnrecorded(count); why != "" {
			notes = append(notes, why+".")
		}
	}
	if why := written.GetMissing(); why != "" {
		notes = append(notes, "The rows are not all recorded: "+why+".")
	}
	for _, request := range written.GetSent() {
		notes = append(notes, "It sent "+request+".")
	}
	return notes
}

// WhyUnrecorded is empty unless the journal lacks some writes to a table that it covers.
func WhyUnrecorded(count *gatev1.TableCount) string {
	if count.GetUnrecorded() == 0 {
		return ""
	}
	return "Postgres counted " + words.Count(count.GetUnrecorded(), "more write", "more writes") + " to " + count.GetTable() +
		" than the journal has, either rolled back or made with the journal switched off"
}

// NoPreview is a sentence on why a preview has no rows, or "".
func NoPreview(preview *gatev1.Preview) string {
	if preview.GetReason() == "" {
		return ""
	}
	return "There is no preview: " + strings.TrimSuffix(preview.GetReason(), ".") + "."
}
