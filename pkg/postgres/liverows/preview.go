package liverows

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

// Generated stands in a preview for a value, or a word of one, that differs in each run. No text of Postgres has it.
const Generated = "\x00"

var (
	// token matches a time, a word or any other character.
	token = lazy.Regexp(
		`(?s)\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d(?::\d\d)?)?)?|\d\d:\d\d:\d\d(?:\.\d+)?|[\w.-]+|.`,
	)
	namesTransaction = lazy.Regexp(`(?i)tx|xid|xact|transaction`)
)

// MarkGenerated puts Generated in the first of two runs of one call wherever the second differs. Both ran in
// the given transaction, so they saw the same data.
func MarkGenerated(first, second *gatev1.Written, transaction string) {
	if len(first.GetChanges()) != len(second.GetChanges()) {
		return
	}
	for i, change := range first.GetChanges() {
		other := second.GetChanges()[i]
		if change.GetTable() != other.GetTable() || change.GetKind() != other.GetKind() ||
			!proto.Equal(change.GetBefore(), other.GetBefore()) {
			continue
		}
		for place, cell := range change.GetAfter().GetCells() {
			switch again := other.GetAfter().GetCells()[place]; {
			case cell.Text == nil || again.Text == nil:
			case cell.GetText() != again.GetText():
				cell.Text = new(withoutDifferences(cell.GetText(), again.GetText()))
			case cell.GetText() == transaction && namesTransaction().MatchString(change.GetColumns()[place]):
				cell.Text = new(Generated)
			}
		}
	}
}

func withoutDifferences(text, other string) string {
	tokens, others := token().FindAllString(text, -1), token().FindAllString(other, -1)
	if len(tokens) != len(others) {
		return Generated
	}
	for i := range tokens {
		if tokens[i] != others[i] {
			tokens[i] = Generated
		}
	}
	// A random text, as in base64, may by chance have as many words in both runs.
	if marked := strings.Join(tokens, ""); strings.ContainsAny(marked, ` "{(`) {
		return marked
	}
	return Generated
}

// Same reports whether a call has made the change that was previewed. Generated values, times that have moved with
// the clock, and what is ignored are left aside. So are the columns of a row that an update leaves as they are.
func Same(preview, made *gatev1.Written, ignore Ignore) bool {
	counts := func(w *gatev1.Written) []*gatev1.TableCount {
		return slices.DeleteFunc(slices.Clone(w.GetCounts()), ignore.count)
	}
	if preview.GetMissing() != made.GetMissing() && len(counts(preview))+len(counts(made)) > 0 ||
		!slices.EqualFunc(counts(preview), counts(made), func(a, b *gatev1.TableCount) bool { return proto.Equal(a, b) }) {
		return false
	}
	c := comparison{
		ignore: ignore, then: time.UnixMicro(preview.GetUnixMicros()), now: time.UnixMicro(made.GetUnixMicros()),
		days: time.Duration(made.GetDay()-preview.GetDay()) * day,
	}
	left, unmatched := map[string][]*twinv1.Change{}, 0
	for _, change := range preview.GetChanges() {
		if !ignore.change(change) {
			left[subjectOf(change)], unmatched = append(left[subjectOf(change)], change), unmatched+1
		}
	}
	for _, change := range made.GetChanges() {
		if ignore.change(change) {
			continue
		}
		candidates := left[subjectOf(change)]
		i := slices.IndexFunc(candidates, func(seen *twinv1.Change) bool { return c.sameChange(seen, change) })
		if i < 0 {
			return false
		}
		copy(candidates[1:], candidates[:i])
		left[subjectOf(change)], unmatched = candidates[1:], unmatched-1
	}
	return unmatched == 0
}

// subjectOf is equal for changes of one kind to one row, and for all inserts into one table.
func subjectOf(change *twinv1.Change) string {
	return KindOf(change) + keyOf(change.GetTable(), change.GetColumns(), change.GetPrimaryKey(), change.GetBefore())
}

// keyOf spells some of a row's values, after its table.
func keyOf(table string, columns, key []string, row *twinv1.Row) string {
	parts := []string{table}
	for i, cell := range row.GetCells() {
		if slices.Contains(key, columns[i]) {
			parts = append(parts, strconv.FormatBool(cell.Text == nil)+cell.GetText())
		}
	}
	return strings.Join(parts, "\x00")
}

type comparison struct {
	ignore    Ignore
	then, now time.Time
	// days is how far the date has moved in the call's time zone.
	days time.Duration
}

func (c comparison) sameChange(seen, made *twinv1.Change) bool {
	if !slices.Equal(seen.GetColumns(), made.GetColumns()) {
		return false
	}
	if seen.GetAfter() == nil {
		return c.ignore.same(seen.GetTable(), seen.GetColumns(), seen.GetBefore(), made.GetBefore())
	}
	for i, column := range seen.GetColumns() {
		expected, after := seen.GetAfter().GetCells()[i], made.GetAfter().GetCells()[i]
		same := c.sameValue(expected, after)
		if seen.GetBefore() != nil {
			was, before := seen.GetBefore().GetCells()[i], made.GetBefore().GetCells()[i]
			untouched := len(seen.GetPrimaryKey()) > 0 && SameCell(was, expected) && SameCell(before, after)
			// What a new time or id replaces does not matter either.
			same = untouched || same && (SameCell(was, before) || !SameCell(expected, after))
		}
		if !same && !c.ignore.column(seen.GetTable(), column) {
			return false
		}
	}
	return true
}

func (c comparison) sameValue(expected, got *twinv1.Cell) bool {
	switch {
	case SameCell(expected, got):
		return true
	case expected.Text == nil || got.Text == nil:
		return false
	case expected.GetText() == Generated:
		return true
	}
	return slices.EqualFunc(token().FindAllString(expected.GetText(), -1), token().FindAllString(got.GetText(), -1),
		func(a, b string) bool { return a == b || a == Generated || c.movedWithClock(a, b) })
}

const (
	day = 24 * time.Hour
	// slack allows for a call that reads the clock some time before its rows are stamped.
	slack = time.Minute
)

// movedWithClock reports whether a time is later than another by as long as the approval took.
func (c comparison) movedWithClock(earlier, later string) bool {
	from, isTime := c.parseTime(earlier)
	to, alsoTime := c.parseTime(later)
	moved := to.Sub(from)
	switch off := moved - c.now.Sub(c.then); {
	case !isTime || !alsoTime:
		return false
	case moved == c.days || moved == c.now.Truncate(day).Sub(c.then.Truncate(day)):
		return true // A date moves by whole days.
	case from.Year() == 0:
		return (off - off.Round(day)).Abs() <= slack // A time of day has no date.
	default:
		return moved > 0 && off.Abs() <= slack
	}
}

func (c comparison) parseTime(text string) (_ time.Time, isTime bool) {
	spaced := strings.Replace(text, "T", " ", 1)
	for _, layout := range []string{time.DateOnly, time.DateTime, time.DateTime + "Z07", time.DateTime + "Z07:00", time.TimeOnly} {
		if t, err := time.Parse(layout, spaced); err == nil {
			return t, true
		}
	}
	// Seconds or parts of them since 1970 count only if they are the present, since any number looks like one.
	number, err := strconv.ParseFloat(text, 64)
	for _, micros := range []float64{number * 1e6, number * 1e3, number} {
		if t := time.UnixMicro(int64(micros)); err == nil && (t.Sub(c.then).Abs() < slack || t.Sub(c.now).Abs() < slack) {
			return t, true
		}
	}
	return time.Time{}, false
}
