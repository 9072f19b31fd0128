package source

import (
	"errors"
	"io"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
)

const windowBytes = 256 << 10

var (
	// The comments with which goose, sql-migrate and dbmate divide a file.
	marker      = lazy.Regexp(`(?i)^--\s*(?:\+goose\s+|\+migrate\s+|migrate:)(up|down|statementend)\b`)
	ternDivider = "---- create above / drop below ----"
	// psql commands that change nothing in the database.
	harmlessCommand = lazy.Regexp(
		`^\\((un)?restrict|c|connect|q?echo|warn|timing|pset|(un)?set\s+(ON_ERROR_STOP|VERBOSITY|ECHO|QUIET))(\s[^\\` + "`" +
			`]*)?$`)
)

// Script reads the statements of a SQL file, as psql and migration tools divide it. It holds
// little more than one statement in memory.
type Script struct {
	r io.Reader
	// window is the text that has been read and not yet used, and line is where it starts.
	window string
	line   int
	eof    bool
}

// NewScript reads from r, which Text has prepared.
func NewScript(r io.Reader) *Script { return &Script{r: r, line: 1} }

// Next returns the next statement outside a down part, or io.EOF.
func (s *Script) Next() (sqltext.Statement, error) {
	for s.window != "" || !s.eof {
		start, end, stop := s.scan()
		if stop.Kind == 0 && !s.eof {
			if err := s.fill(); err != nil {
				return sqltext.Statement{}, err
			}
			continue
		}
		if stop.Is(`\`) {
			if err := s.command(stop.Pos, end > 0); err != nil {
				return sqltext.Statement{}, err
			}
			continue
		}
		text := s.window[start:end]
		s.advance(start)
		statement := sqltext.Statement{SQL: text, Line: s.line}
		switch {
		case strings.Contains(text, "\x00"):
			return statement, Failf(s.line, "this is not a text file; name an archive of pg_dump's by itself, not in a folder")
		case stop.Kind == 0:
			s.advance(len(s.window))
		default:
			s.advance(stop.End() - start)
		}
		if stop.Kind == sqltext.Comment && section(stop.Text) == "down" {
			if err := s.skipDown(); err != nil {
				return statement, err
			}
		}
		if text != "" {
			return statement, nil
		}
	}
	return sqltext.Statement{}, io.EOF
}

// scan finds the window's first statement and the token that stops it, which is zero if none does.
func (s *Script) scan() (start, end int, stop sqltext.Token) {
	var boundary sqltext.Boundary
	for pos := 0; pos < len(s.window); {
		t := sqltext.Scan(s.window, pos)
		pos = t.End()
		switch {
		case pos == len(s.window) && !s.eof: // The token may go on.
		case t.Kind == sqltext.Comment && section(t.Text) != "":
			return start, end, t
		case t.Blank():
		case boundary.Ends(t), t.Is(`\`):
			return start, end, t
		case end == 0:
			start, end = t.Pos, pos
		default:
			end = pos
		}
	}
	return start, end, sqltext.Token{}
}

func section(comment string) string {
	if strings.HasPrefix(comment, ternDivider) {
		return "down"
	}
	if match := marker().FindStringSubmatch(comment); match != nil {
		return strings.ToLower(match[1])
	}
	return ""
}

func (s *Script) skipDown() error {
	for {
		line, err := s.readLine()
		if errors.Is(err, io.EOF) || section(strings.TrimSpace(line)) == "up" {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (s *Script) command(pos int, inStatement bool) error {
	s.advance(pos)
	number := s.line
	line, err := s.readLine()
	if err != nil {
		return err
	}
	if inStatement || !harmlessCommand().MatchString(line) {
		return Failf(number, "%.40s is a psql command; only SQL and the COPY blocks of a dump can be loaded", strings.Fields(line)[0])
	}
	return nil
}

// fill at least doubles the window, so that rescanning a long statement stays linear.
func (s *Script) fill() error {
	if len(s.window) > MaxItemBytes {
		return Failf(s.line, "a statement or row is longer than the limit of %d MiB", MaxItemBytes>>20)
	}
	more := min(max(windowBytes, len(s.window)), MaxItemBytes+1-len(s.window))
	var grown strings.Builder
	grown.Grow(len(s.window) + more)
	grown.WriteString(s.window)
	_, err := io.CopyN(&grown, s.r, int64(more))
	s.window = grown.String()
	if s.eof = errors.Is(err, io.EOF); s.eof {
		return nil
	}
	return err
}

func (s *Script) advance(n int) {
	s.line += strings.Count(s.window[:n], "\n")
	s.window = s.window[n:]
}

// readLine returns the rest of the current line, with its end.
func (s *Script) readLine() (string, error) {
	for {
		size := strings.IndexByte(s.window, '\n') + 1
		if size == 0 && s.eof {
			if size = len(s.window); size == 0 {
				return "", io.EOF
			}
		}
		if size > 0 {
			line := s.window[:size]
			s.advance(size)
			return line, nil
		}
		if err := s.fill(); err != nil {
			return "", err
		}
	}
}

// CopyData is the block of rows after COPY ... FROM stdin.
type CopyData struct {
	// Line is that of the first row.
	Line int
	// Err is why reading failed, which the server would only report as a cancelled COPY.
	Err     error
	script  *Script
	pending string
	done    bool
}

// CopyData starts the block that follows the statement just read.
func (s *Script) CopyData() (*CopyData, error) {
	number := s.line
	rest, err := s.readLine()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if len(sqltext.Split(rest)) > 0 {
		return nil, Failf(number, "COPY ... FROM stdin must be the last statement on its line")
	}
	return &CopyData{Line: s.line, script: s}, nil
}

func (d *CopyData) Read(p []byte) (int, error) {
	n := 0
	for n < len(p) && !d.done {
		if d.pending == "" {
			if d.pending, d.Err = d.script.readLine(); errors.Is(d.Err, io.EOF) {
				d.Err = Failf(d.Line-1, `the file ends before the \. that closes this COPY; was it cut off?`)
			}
			if d.Err != nil {
				return n, d.Err
			}
			if d.done = strings.HasPrefix(d.pending, `\.`) && strings.TrimSpace(d.pending) == `\.`; d.done {
				break
			}
		}
		copied := copy(p[n:], d.pending)
		d.pending, n = d.pending[copied:], n+copied
	}
	if n == 0 && d.done {
		return 0, io.EOF
	}
	return n, nil
}
