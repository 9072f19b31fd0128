package source

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
)

func TestTextFollowsTheFirstLineEnd(t *testing.T) {
	for saved, want := range map[string]string{
		"\ufeffa\r\nb\rc\r\n": "a\nb\rc\n", "a\rb\r": "a\nb\n", "a\nb\r\n": "a\nb\r\n", "\xff\xfea\x00\r\x00\n\x00": "a\n",
	} {
		if got, err := io.ReadAll(Text(iotest.OneByteReader(strings.NewReader(saved)))); err != nil || string(got) != want {
			t.Errorf("%q: got %q, %v; want %q", saved, got, err, want)
		}
	}
}

func TestLimitsAreStated(t *testing.T) {
	_, fileErr := io.ReadAll(&limited{r: strings.NewReader("abc"), left: 2})
	_, statementErr := NewScript(strings.NewReader("select '" + strings.Repeat("x", MaxItemBytes))).Next()
	for want, err := range map[string]error{"4 GiB": fileErr, "64 MiB": statementErr} {
		if failure, ok := errors.AsType[*Failure](err); !ok || !strings.Contains(failure.Message, want) {
			t.Errorf("got %v, want the limit of %s", err, want)
		}
	}
}

// Wherever the window ends, a script must be divided as the whole text would be.
func FuzzScript(f *testing.F) {
	f.Add("select E'a'\n'\\';'; /* ; */ do $x$ ; $x$;\n-- c\nselect 2", uint8(12))
	f.Add("\\restrict k\n-- +goose Up\na\n-- migrate:down\n'\n-- migrate:up\nb;", uint8(20))
	f.Fuzz(func(t *testing.T, sql string, cut uint8) {
		read := func(s *Script) (all []sqltext.Statement, err error) {
			for {
				statement, err := s.Next()
				if err != nil {
					return all, err
				}
				all = append(all, statement)
			}
		}
		at := min(int(cut), len(sql))
		whole, err := read(NewScript(strings.NewReader(sql)))
		pieces, _ := read(&Script{window: sql[:at], r: strings.NewReader(sql[at:]), line: 1})
		if !slices.Equal(whole, pieces) {
			t.Fatalf("whole: %+v\nin pieces: %+v", whole, pieces)
		}
		if errors.Is(err, io.EOF) && !strings.ContainsAny(sql, `\+:`) && !slices.Equal(whole, sqltext.Split(sql)) {
			t.Fatalf("got %+v, want %+v", whole, sqltext.Split(sql))
		}
	})
}
