package journal

import (
	"strconv"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// A sequence that has never been called has no last value to compare, so any setval may have moved it.
const sequenceMoved = `not called and (select is_called from shipyard.setval_used)
	or pg_sequence_last_value(relid) is distinct from case when called then value end`

// lastSet selects an entry that follows all others and has no writer. It names the last sequence that was set by
// hand, and counts all such settings.
var lastSet = pgtext.SQL(`select 9223372036854775807, 'S', 0, null,
	(select name from shipyard.sequence_names where relid = (last_value & 4294967295)::oid), last_value >> 32, null, null
	from shipyard.last_set where is_called`)

// addLostSettings adds the settings of sequences whose entries were rolled back. Only the last has a name.
func (d *differ) addLostSettings(last *Entry) {
	lost, _ := strconv.Atoi(last.new)
	named := false
	for _, change := range d.others {
		if change.GetKind() == twinv1.ChangeKind_CHANGE_KIND_SEQUENCE {
			lost, named = lost-1, named || change.GetTable() == last.old
		}
	}
	if lost > 0 && !named {
		lost, d.others = lost-1, append(d.others, d.other(&Entry{op: opSequence, old: last.old}))
	}
	if lost > 0 {
		d.others = append(d.others, d.other(&Entry{op: opSequence, old: "(a sequence, in a call that failed)"}))
	}
}

// RestoreSequences puts every sequence back as the template has it. No rollback does that.
func RestoreSequences() []pgtext.Statement {
	return []pgtext.Statement{
		pgtext.SQL(`select shipyard_setval(relid, value, called) from shipyard.sequences where ` + sequenceMoved),
		pgtext.SQL(`select shipyard_setval('shipyard.setval_used', 1, false) from shipyard.setval_used where is_called`),
	}
}

// MovedSequences selects the arguments of a SetSequence for each sequence that has been used.
func MovedSequences() pgtext.Statement {
	return pgtext.SQL(`select relid::oid, value, called
		from (select relid from shipyard.sequences where ` + sequenceMoved + ` offset 0) moved, shipyard.position_of(relid)`)
}

// SetSequence moves a sequence to where a row of MovedSequences found it.
func SetSequence(row [][]byte) pgtext.Statement {
	return pgtext.Statement{
		SQL:  "select case when $3 then setval($1::oid::regclass, $2::bigint) else setval($1::oid::regclass, $2::bigint, false) end",
		Args: row,
	}
}
