package report

import (
	"strings"
	"unicode"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// A Speech prints an agent's messages as their tokens come.
type Speech struct {
	To *Printer
	// shown is the start of the message that is under way. The white space after it waits for more text.
	shown   strings.Builder
	waiting string
}

// Live reports whether tokens are worth asking for. A pipe gets whole messages, since no word can be taken back from it.
func (s *Speech) Live() bool { return s.To.terminal }

// Token prints the next piece of a message.
func (s *Speech) Token(token *modelv1.Token) {
	if token.GetDiscard() {
		s.Abandon()
	}
	text := s.waiting + token.GetText()
	words := strings.TrimRightFunc(text, unicode.IsSpace)
	s.waiting = text[len(words):]
	s.shown.WriteString(words)
	s.print(words)
}

// End prints what the tokens left out of a whole message.
func (s *Speech) End(text string) {
	rest, goesOn := strings.CutPrefix(strings.TrimSpace(text), s.shown.String())
	if !goesOn {
		s.Abandon()
		rest = strings.TrimSpace(text)
	}
	s.print(rest + "\n")
	s.shown.Reset()
	s.waiting = ""
}

// Abandon marks a message that has begun and will not be finished.
func (s *Speech) Abandon() {
	if s.shown.Len() > 0 {
		s.To.Line(" %s", dim("[withdrawn]"))
	}
	s.shown.Reset()
	s.waiting = ""
}

func (s *Speech) print(text string) {
	for i, line := range strings.Split(text, "\n") {
		if i > 0 {
			s.To.write("\n")
		}
		s.To.write(plain(strings.ReplaceAll(strings.TrimRight(line, "\r"), "\t", "  ")))
	}
}
