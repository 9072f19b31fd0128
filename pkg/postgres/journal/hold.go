package journal

import (
	"encoding/hex"

	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

const lastEntry = "(select coalesce(max(id), 0) from shipyard.journal)"

// Hold stores a lease in its slot. It selects the start mark: the last entry that is not the holder's.
func Hold(key string, notes [][]byte) pgtext.Statement {
	spelt := make([]string, len(notes))
	for i, note := range notes {
		spelt[i] = bytea(note)
	}
	// The keyword gives the real time, even on a twin with a clock of its own.
	return pgtext.SQL(
		"update shipyard.hold set key = $1, notes = $2, since = current_timestamp, start = "+lastEntry+" returning start",
		bytea([]byte(key)),
		pgtext.ArrayLiteral(spelt),
	)
}

// MoveStart moves the start mark to the journal's end, and selects it.
func MoveStart() pgtext.Statement {
	return pgtext.SQL("update shipyard.hold set start = " + lastEntry + " returning start")
}

// AddNote stores one more note with the lease.
func AddNote(note []byte) pgtext.Statement {
	return pgtext.SQL("update shipyard.hold set notes = notes || $1::bytea", bytea(note))
}

// EndHold leaves the slot without a lease.
func EndHold() pgtext.Statement {
	return pgtext.SQL("update shipyard.hold set key = null, notes = null")
}

func bytea(data []byte) string { return `\x` + hex.EncodeToString(data) }
