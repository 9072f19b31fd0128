package loader

import (
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
)

// mostTokens keeps a huge statement, which can only be data, from taking memory by the token.
const mostTokens = 1 << 20

// A statement is SQL as tokens that can be searched and replaced.
type statement struct {
	sql    string
	tokens []sqltext.Token
	edits  []edit
}

type edit struct {
	from, to int
	text     string
}

func parse(sql string) *statement {
	s := &statement{sql: sql}
	for t := range sqltext.Tokens(sql) {
		if s.tokens = append(s.tokens, t); len(s.tokens) == mostTokens {
			break
		}
	}
	return s
}

// at returns a token, which is zero outside the statement.
func (s *statement) at(i int) sqltext.Token {
	if i < 0 || i >= len(s.tokens) {
		return sqltext.Token{}
	}
	return s.tokens[i]
}

// past returns the index after the first of the phrases that stands at i, or -1.
func (s *statement) past(i int, phrases ...string) int {
next:
	for _, phrase := range phrases {
		j := i
		for word := range strings.SplitSeq(phrase, " ") {
			if !s.at(j).Is(word) {
				continue next
			}
			j++
		}
		return j
	}
	return -1
}

// skip is past for phrases that are optional.
func (s *statement) skip(i int, phrases ...string) int { return max(i, s.past(i, phrases...)) }

func (s *statement) starts(phrases ...string) bool { return s.past(0, phrases...) >= 0 }

// find returns where one of the phrases first stands outside parentheses, or -1.
func (s *statement) find(from int, phrases ...string) int {
	depth := 0
	for i := max(from, 0); i < len(s.tokens); i++ {
		switch t := s.tokens[i]; {
		case t.Is("("):
			depth++
		case t.Is(")"):
			depth--
		case depth == 0 && !s.at(i-1).Is(".") && s.past(i, phrases...) >= 0:
			return i
		}
	}
	return -1
}

// after returns the index past what find finds, or -1.
func (s *statement) after(from int, phrases ...string) int {
	return s.past(s.find(from, phrases...), phrases...)
}

func (s *statement) isName(i int) bool {
	t := s.at(i)
	return !t.Unclosed && (t.Kind == sqltext.Word || t.Kind == sqltext.QuotedName || t.Kind == sqltext.String)
}

// names returns the indexes of the comma-separated names from i on.
func (s *statement) names(i int) []int {
	var found []int
	for ; s.isName(i); i += 2 {
		if found = append(found, i); !s.at(i + 1).Is(",") {
			break
		}
	}
	return found
}

// text returns the tokens from one index up to another, as written.
func (s *statement) text(from, to int) string {
	if from >= to {
		return ""
	}
	return s.sql[s.at(from).Pos:s.at(to-1).End()]
}

// replace swaps the tokens from one index up to another, keeping later lines at their numbers.
func (s *statement) replace(from, to int, text string) {
	lost := strings.Count(s.text(from, to), "\n") - strings.Count(text, "\n")
	s.edits = append(s.edits, edit{s.at(from).Pos, s.at(to - 1).End(), " " + text + " " + strings.Repeat("\n", max(lost, 0))})
}

// edited returns the SQL with its replacements. Of two that overlap, the earlier counts.
func (s *statement) edited() string {
	slices.SortStableFunc(s.edits, func(a, b edit) int { return a.from - b.from })
	var out strings.Builder
	copied := 0
	for _, e := range s.edits {
		if e.from >= copied && e.to >= e.from {
			out.WriteString(s.sql[copied:e.from])
			out.WriteString(e.text)
			copied = e.to
		}
	}
	return out.String() + s.sql[copied:]
}

// literal quotes text in the form that means the same under every setting.
func literal(text string) string { return pgtext.Literal(text) }
