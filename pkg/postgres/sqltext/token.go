// Package sqltext reads Postgres SQL as far as its tokens. It accepts any text and leaves
// grammar to the server. It assumes standard_conforming_strings, the server's default.
package sqltext

import (
	"iter"
	"strings"
)

// Kind is the class of a token.
type Kind int

// The kinds of token.
const (
	Space      Kind = iota + 1
	Comment         // to the end of the line, or nested between /* and */
	Word            // a keyword or a bare name
	QuotedName      // between double quotes
	String          // plain, with escapes, or dollar-quoted
	Digits
	Param  // @name or @caller.field
	Symbol // one character, or an operator that ends in @
)

// Token is a piece of SQL. The tokens of a text, joined, are that text.
type Token struct {
	Kind Kind
	Text string
	// Pos is the offset of the token's first byte.
	Pos int
	// Unclosed marks a string, name or comment that runs into the end of the text.
	Unclosed bool
}

// End is the offset just past the token.
func (t Token) End() int { return t.Pos + len(t.Text) }

// Blank reports whether the server skips the token. It refuses an unclosed comment.
func (t Token) Blank() bool { return t.Kind == Space || t.Kind == Comment && !t.Unclosed }

// Is reports whether the token is the given keyword, in any case, or the given symbol.
func (t Token) Is(text string) bool {
	return (t.Kind == Word || t.Kind == Symbol) && len(t.Text) == len(text) && strings.EqualFold(t.Text, text)
}

// Tokens yields the tokens of sql that are not blank.
func Tokens(sql string) iter.Seq[Token] {
	return func(yield func(Token) bool) {
		for pos := 0; pos < len(sql); {
			t := Scan(sql, pos)
			if !t.Blank() && !yield(t) {
				return
			}
			pos = t.End()
		}
	}
}

// Scan returns the token that starts at pos, which must be inside sql.
func Scan(sql string, pos int) Token {
	s := sql[pos:]
	kind, size := measure(s)
	if size == unclosed {
		return Token{Kind: kind, Text: s, Pos: pos, Unclosed: true}
	}
	return Token{Kind: kind, Text: s[:size], Pos: pos}
}

const unclosed = -1

func measure(s string) (Kind, int) {
	c, next := s[0], byteAt(s, 1)
	switch {
	case isSpace(c):
		return Space, span(s, 1, isSpace)
	case c == '\'':
		return String, quotedEnd(s)
	case (c == 'E' || c == 'e') && next == '\'':
		return String, escapedEnd(s)
	case isLetter(c):
		return Word, span(s, 1, func(c byte) bool { return isAlphanumeric(c) || c == '$' })
	case isDigit(c):
		return Digits, span(s, 1, isDigit)
	case c == '"':
		return QuotedName, quotedEnd(s)
	case c == '-' && next == '-':
		return Comment, lineEnd(s, 2)
	case c == '/' && next == '*':
		return Comment, commentEnd(s)
	case c == '$' && !isDigit(next):
		return measureDollar(s)
	case c == '@' && isLetter(next):
		end := span(s, 1, isAlphanumeric)
		if s[:end] == "@caller" && byteAt(s, end) == '.' && isLetter(byteAt(s, end+1)) {
			end = span(s, end+1, isAlphanumeric)
		}
		return Param, end
	case next == '@' && (c == '@' || c == '<' || c == '^'):
		return Symbol, span(s, 2, func(c byte) bool { return c == '@' })
	case strings.HasPrefix(s, "@-@"):
		return Symbol, 3
	}
	return Symbol, 1
}

func measureDollar(s string) (Kind, int) {
	tagEnd := span(s, 1, isAlphanumeric)
	if byteAt(s, tagEnd) != '$' {
		return Symbol, 1
	}
	tag := s[:tagEnd+1]
	body := strings.Index(s[len(tag):], tag)
	if body < 0 {
		return String, unclosed
	}
	return String, body + 2*len(tag)
}

func quotedEnd(s string) int {
	for i := 1; ; i++ {
		n := strings.IndexByte(s[i:], s[0])
		if n < 0 {
			return unclosed
		}
		if i += n + 1; byteAt(s, i) != s[0] {
			return i
		}
	}
}

func escapedEnd(s string) int {
	for i := 2; i < len(s); i++ {
		switch {
		case s[i] == '\\', s[i] == '\'' && byteAt(s, i+1) == '\'':
			i++
		case s[i] == '\'':
			quote := continuation(s, i+1)
			if quote < 0 {
				return i + 1
			}
			i = quote
		}
	}
	return unclosed
}

// continuation finds the quote with which a string goes on in a later line, escapes still on.
func continuation(s string, from int) int {
	i := span(s, from, isSpace)
	for strings.HasPrefix(s[i:], "--") {
		i = span(s, lineEnd(s, i), isSpace)
	}
	if byteAt(s, i) == '\'' && strings.ContainsAny(s[from:i], "\r\n") {
		return i
	}
	return -1
}

func commentEnd(s string) int {
	depth := 0
	for i := 0; i+1 < len(s); i++ {
		switch s[i : i+2] {
		case "/*":
			depth++
			i++
		case "*/":
			i++
			if depth--; depth == 0 {
				return i + 1
			}
		}
	}
	return unclosed
}

func lineEnd(s string, i int) int {
	return span(s, i, func(c byte) bool { return c != '\n' && c != '\r' })
}

func span(s string, i int, in func(byte) bool) int {
	for i < len(s) && in(s[i]) {
		i++
	}
	return i
}

func byteAt(s string, i int) byte {
	if i < len(s) {
		return s[i]
	}
	return 0
}

func isSpace(c byte) bool        { return c == ' ' || c >= '\t' && c <= '\r' }
func isDigit(c byte) bool        { return c >= '0' && c <= '9' }
func isLetter(c byte) bool       { return c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' || c >= 0x80 }
func isAlphanumeric(c byte) bool { return isLetter(c) || isDigit(c) }
