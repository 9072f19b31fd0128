package twins

import (
	"context"
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// NotifyTracing has the settings by which a session is told of each NOTIFY that it runs. No trigger sees
// that statement, and a listener would have to know its channel.
func NotifyTracing() map[string]string {
	return map[string]string{"trace_notify": "on", "client_min_messages": "debug1"}
}

// A NotifyTrace gathers the channels that one such session has notified.
type NotifyTrace struct{ pending, committed []string }

// Hear takes one of the session's notices.
func (n *NotifyTrace) Hear(message string) {
	if channel, ok := strings.CutPrefix(message, "Async_Notify("); ok {
		n.pending = append(n.pending, strings.TrimSuffix(channel, ")"))
	} else if message == "AtCommit_Notify" {
		n.committed, n.pending = append(n.committed, n.pending...), nil
	}
}

// Take is called between transactions. It returns the channels of those that committed.
func (n *NotifyTrace) Take() (channels []string) {
	channels, *n = n.committed, NotifyTrace{}
	return channels
}

// EndCall journals the NOTIFY statements that a tool call has committed.
func (t *Twin) EndCall(ctx context.Context, call int32) error {
	return t.JournalNotifications(ctx, call, t.notifications.Take())
}

// JournalNotifications puts notifications in the diff, without their payloads. Call 0 is no tool call.
func (t *Twin) JournalNotifications(ctx context.Context, call int32, channels []string) error {
	if len(channels) == 0 {
		return nil
	}
	conn, err := t.Conn(ctx)
	if err == nil {
		_, err = conn.Run(
			ctx,
			pgtext.SQL("select pg_catalog.set_config('shipyard.call', nullif($1, '0'), true)", strconv.Itoa(int(call))),
			pgtext.SQL(
				"select pg_catalog.pg_notify(channel, '') from pg_catalog.unnest($1::text[]) channel",
				pgtext.ArrayLiteral(channels),
			),
		)
	}
	return err
}
