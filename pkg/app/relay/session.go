package relay

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"net"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/shipyard-dev/shipyard/pkg/postgres/twins"
)

const (
	// setConfig is the OID of pg_catalog.set_config, which is the same in every Postgres.
	setConfig = 2078
	// largestMessage is Postgres's own limit.
	largestMessage = 1 << 30
	unknownCall    = -1
)

// A session is one connection. The relay's lock guards all below fromNear.
type session struct {
	*Relay
	ctx      context.Context
	near     net.Conn
	fromNear *bufio.Reader

	// started means that the server has let the client in.
	started bool
	// unanswered counts the ReadyForQuery messages that are due, and ours those of them that the client must not see.
	unanswered, ours int
	// unsynced means that a part of an extended query has been sent.
	unsynced      bool
	inTransaction bool
	// named is the call that the server's session has been told.
	named int32
	// silenced means that the client may have switched off the trace of its NOTIFY statements, as Rails does.
	silenced bool
	// last is the kind of the client's last message, COPY's data aside.
	last byte
}

func (s *session) busy() bool { return s.unanswered > 0 || s.unsynced || s.inTransaction }

// run returns when the server has hung up, since a statement can outlive its client.
func (s *session) run(network, address string) {
	defer s.near.Close()
	far, err := net.Dial(network, address)
	if err != nil {
		return
	}
	defer far.Close()
	defer context.AfterFunc(s.ctx, func() { _ = far.Close() })()
	go func() {
		if s.forwardStartup(far) == nil {
			s.forwardRequests(far)
		}
		_ = far.(interface{ CloseWrite() error }).CloseWrite() // The server may be gone.
	}()
	s.forwardAnswers(far)
}

// forwardStartup passes on a client's first message, with the settings that trace its NOTIFY statements.
// It declines encryption, which would hide the trace.
func (s *session) forwardStartup(server io.Writer) error {
	for {
		var length [4]byte
		if _, err := io.ReadFull(s.fromNear, length[:]); err != nil {
			return err
		}
		// The limit keeps the reader from taking any of the next message.
		rest := io.LimitReader(s.fromNear, int64(binary.BigEndian.Uint32(length[:]))-4)
		message, err := pgproto3.NewBackend(io.MultiReader(bytes.NewReader(length[:]), rest), nil).ReceiveStartupMessage()
		if err != nil {
			return err
		}
		switch message := message.(type) {
		case *pgproto3.SSLRequest, *pgproto3.GSSEncRequest:
			if _, err := s.near.Write([]byte("N")); err != nil {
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

// next reads a message, and first sends on what is waiting if that read could block.
func next(from *bufio.Reader, to *bufio.Writer) ([]byte, error) {
	if from.Buffered() == 0 {
		_ = to.Flush() // The other direction hears of it.
	}
	message := make([]byte, 5)
	if _, err := io.ReadFull(from, message); err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint32(message[1:])
	if length < 4 || length > largestMessage {
		return nil, errors.New("this is not a message of Postgres")
	}
	message = append(message, make([]byte, length-4)...)
	_, err := io.ReadFull(from, message[5:])
	return message, err
}

func (s *session) forwardRequests(server io.Writer) {
	to := bufio.NewWriter(server)
	defer to.Flush()
	for {
		message, err := next(s.fromNear, to)
		if err != nil {
			return
		}
		if message[0] == 'Q' || message[0] == 'P' {
			if s.noteWords(message[5:]); s.followsClock.Load() {
				message = withClock(message)
			}
		}
		if _, err := to.Write(append(s.request(message[0]), message...)); err != nil {
			return
		}
	}
}

// request notes a client's message, waits while the relay is shut, and returns what must be sent before it.
func (s *session) request(kind byte) (before []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch kind {
	case 'p', 'X', 'd', 'H': // A password, goodbye, COPY's data and a flush start nothing.
		return nil
	case 'c', 'f':
		if s.last == 'S' && s.unanswered > 0 { // The server ignores a Sync during COPY.
			s.unanswered, s.unsynced = s.unanswered-1, true
		}
		return nil
	}
	if !s.busy() {
		s.state.Begun++
		for s.shut {
			s.opened.Wait()
		}
		before = append(s.name(), s.restoreTrace()...)
	}
	s.last, s.unsynced = kind, kind != 'Q' && kind != 'S' && kind != 'F'
	if !s.unsynced {
		s.unanswered++
	}
	return before
}

// name tells the journal whose transaction this is.
func (s *session) name() []byte {
	if s.named == s.call || !s.started {
		return nil
	}
	if s.named = s.call; s.call == 0 {
		return s.set("shipyard.call", "")
	}
	return s.set("shipyard.call", strconv.Itoa(int(s.call)))
}

func (s *session) restoreTrace() (messages []byte) {
	if s.silenced {
		s.silenced = false
		for name, value := range twins.NotifyTracing() {
			messages = append(messages, s.set(name, value)...)
		}
	}
	return messages
}

// set is the message that changes a setting. Unlike a query, a function call keeps the unnamed statement.
func (s *session) set(name, value string) []byte {
	s.unanswered, s.ours = s.unanswered+1, s.ours+1
	call := &pgproto3.FunctionCall{Function: setConfig, Arguments: [][]byte{[]byte(name), []byte(value), []byte("f")}}
	encoded, _ := call.Encode(nil) // Only a huge message fails.
	return encoded
}

// forwardAnswers passes on what the server sends, except for the trace and the answers to the relay itself.
func (s *session) forwardAnswers(server io.Reader) {
	from, to := bufio.NewReader(server), bufio.NewWriter(s.near)
	defer to.Flush()
	var trace twins.NotifyTrace
	for {
		message, err := next(from, to)
		if err != nil {
			return
		}
		var notice pgproto3.NoticeResponse
		if message[0] == 'N' && notice.Decode(message[5:]) == nil && notice.SeverityUnlocalized == "DEBUG" {
			trace.Hear(notice.Message)
		} else if s.answer(message, &trace) {
			_, _ = to.Write(message) // Even with the client gone, the server is heard to the end.
		}
	}
}

// answer notes a server's message, and reports whether it is for the client.
func (s *session) answer(message []byte, trace *twins.NotifyTrace) bool {
	kind, body := message[0], message[5:]
	if kind != 'Z' && kind != 'V' && kind != 'C' {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case kind == 'C':
		if bytes.HasPrefix(body, []byte("DISCARD")) || bytes.HasPrefix(body, []byte("RESET")) {
			s.named = unknownCall
		}
		s.silenced = s.silenced || bytes.HasPrefix(body, []byte("SET"))
		return true
	case kind == 'V':
		return s.ours == 0
	case !s.started:
		s.started = true
		return true
	}
	s.unanswered, s.inTransaction = s.unanswered-1, body[0] != 'I'
	if s.ours > 0 {
		s.ours--
		return false
	}
	if !s.inTransaction {
		if s.notified == nil {
			s.notified = map[int32][]string{}
		}
		s.notified[s.call] = append(s.notified[s.call], trace.Take()...)
	}
	return true
}
