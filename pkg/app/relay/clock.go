package relay

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/postgres/sqlclock"
)

// FollowClock makes the SQL that passes from now on read the twin's own clock, which the twin must have.
func (r *Relay) FollowClock() { r.followsClock.Store(true) }

// withClock rewrites the SQL of a Query or a Parse message.
func withClock(message []byte) []byte {
	start := 5
	if message[0] == 'P' { // The statement's name comes first.
		start += bytes.IndexByte(message[start:], 0) + 1
	}
	sql, _, _ := bytes.Cut(message[start:], []byte{0})
	// Some drivers put their values into the SQL, so a 'today' with no cast is most likely text.
	rewritten, _ := sqlclock.Rewrite(string(sql), nil)
	message = slices.Concat(message[:start], []byte(rewritten), message[start+len(sql):])
	binary.BigEndian.PutUint32(message[1:], uint32(len(message)-1))
	return message
}
