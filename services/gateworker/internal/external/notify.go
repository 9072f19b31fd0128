package external

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"maps"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/shipyard-dev/shipyard/pkg/postgres/twins"
)

// forwardStartup passes on a client's first message, with the settings that trace its NOTIFY statements.
// It declines encryption, which would hide the trace.
func forwardStartup(server io.Writer, client io.ReadWriter) error {
	for {
		var length [4]byte
		if _, err := io.ReadFull(client, length[:]); err != nil {
			return err
		}
		// The limit keeps the reader from taking any of the next message.
		rest := io.LimitReader(client, int64(binary.BigEndian.Uint32(length[:]))-4)
		message, err := pgproto3.NewBackend(io.MultiReader(bytes.NewReader(length[:]), rest), nil).ReceiveStartupMessage()
		if err != nil {
			return err
		}
		switch message := message.(type) {
		case *pgproto3.SSLRequest, *pgproto3.GSSEncRequest:
			if _, err := client.Write([]byte("N")); err != nil {
				return err
			}
			continue
		case *pgproto3.StartupMessage:
			maps.Copy(message.Parameters, twins.NotifyTracing())
		}
		encoded, err := message.Encode(nil)
		if err == nil {
			_, err = server.Write(encoded)
		}
		return err
	}
}

// forwardAnswers passes on what the server sends, except for the trace, which it reads.
func (p *Presence) forwardAnswers(client io.Writer, server io.Reader) error {
	from, to := bufio.NewReader(server), bufio.NewWriter(client)
	defer to.Flush()
	var trace twins.NotifyTrace
	for {
		if from.Buffered() == 0 {
			if err := to.Flush(); err != nil {
				return err
			}
		}
		message := make([]byte, 5)
		if _, err := io.ReadFull(from, message); err != nil {
			return err
		}
		message = append(message, make([]byte, binary.BigEndian.Uint32(message[1:])-4)...)
		if _, err := io.ReadFull(from, message[5:]); err != nil {
			return err
		}
		var notice pgproto3.NoticeResponse
		if message[0] == 'N' && notice.Decode(message[5:]) == nil && notice.SeverityUnlocalized == "DEBUG" {
			trace.Hear(notice.Message)
			continue
		}
		if idle := message[0] == 'Z' && message[5] == 'I'; idle {
			p.mu.Lock()
			p.notified = append(p.notified, trace.Take()...)
			p.mu.Unlock()
		}
		if _, err := to.Write(message); err != nil {
			return err
		}
	}
}

// TakeNotified returns the channels that the agent's own NOTIFY statements have reached since it was last called.
func (p *Presence) TakeNotified() (channels []string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	channels, p.notified = p.notified, nil
	return channels
}
