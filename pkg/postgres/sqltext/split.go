package sqltext

import "strings"

// Statement is one statement, from its first token to its last, without the semicolon.
type Statement struct {
	SQL string
	// Line is where it starts, counted from 1.
	Line int
}

// Split returns the statements of sql, leaving out empty ones.
func Split(sql string) []Statement {
	var (
		statements []Statement
		boundary   Boundary
	)
	start, end, line, counted := -1, 0, 1, 0
	finish := func() {
		if start >= 0 {
			line += strings.Count(sql[counted:start], "\n")
			statements = append(statements, Statement{SQL: sql[start:end], Line: line})
			counted, start = start, -1
		}
	}
	for t := range Tokens(sql) {
		if boundary.Ends(t) {
			finish()
			continue
		}
		if start < 0 {
			start = t.Pos
		}
		end = t.End()
	}
	finish()
	return statements
}

// Boundary finds the ends of statements in a stream of tokens. Its zero value is ready.
type Boundary struct {
	previous Token
	creates  bool
	parens   int
	// blocks counts an open BEGIN ATOMIC and the CASE expressions in it.
	blocks int
}

// Ends takes the next token that is not blank, and reports whether it ends a statement.
func (b *Boundary) Ends(t Token) bool {
	switch {
	case t.Kind == Symbol:
		switch t.Text[0] {
		case '(':
			b.parens++
		case ')':
			b.parens = max(b.parens-1, 0)
		case ';':
			if b.parens == 0 && b.blocks == 0 {
				*b = Boundary{}
				return true
			}
		}
	case b.previous.Kind == 0:
		b.creates = t.Is("create")
	case !b.creates, b.parens > 0:
	case b.blocks == 0:
		if t.Is("atomic") && b.previous.Is("begin") {
			b.blocks = 1
		}
	case b.previous.Is("."), b.previous.Is("as"): // A column may be called "end" or "case".
	case t.Is("case"):
		b.blocks++
	case t.Is("end"):
		b.blocks--
	}
	b.previous = t
	return false
}

// Keywords returns the first n bare words of sql in upper case, passing over everything else.
func Keywords(sql string, n int) []string {
	var words []string
	for t := range Tokens(sql) {
		if len(words) >= n {
			break
		}
		if t.Kind == Word {
			words = append(words, strings.ToUpper(t.Text))
		}
	}
	return words
}

// ReplaceParams puts replace(name) in the place of each @name and @caller.field, in order.
// Strings, comments, quoted names and operators such as <@ and @@ stay as they are.
func ReplaceParams(sql string, replace func(name string) string) string {
	var out strings.Builder
	copied := 0
	for t := range Tokens(sql) {
		if t.Kind != Param {
			continue
		}
		out.WriteString(sql[copied:t.Pos])
		if t.Pos > 0 && isAlphanumeric(sql[t.Pos-1]) {
			out.WriteByte(' ') // LIMIT@n must not become the one word LIMIT$1.
		}
		out.WriteString(replace(t.Text[1:]))
		copied = t.End()
	}
	out.WriteString(sql[copied:])
	return out.String()
}
