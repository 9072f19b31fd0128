package sqltext

import (
	"strconv"
	"strings"
)

// Value is what the token stands for: a bare name in lower case, or the content of a quoted
// name or string. For other tokens, and unclosed ones, it is the text.
func (t Token) Value() string {
	switch {
	case t.Kind == Word:
		return foldASCII(t.Text)
	case t.Unclosed, t.Kind != String && t.Kind != QuotedName:
		return t.Text
	case t.Text[0] == '$':
		tag := strings.IndexByte(t.Text[1:], '$') + 2
		return t.Text[tag : len(t.Text)-tag]
	case t.Text[0] == 'E', t.Text[0] == 'e':
		return unescape(t.Text[2 : len(t.Text)-1])
	}
	quote := t.Text[:1]
	return strings.ReplaceAll(t.Text[1:len(t.Text)-1], quote+quote, quote)
}

// foldASCII leaves other letters alone, as a UTF-8 server does.
func foldASCII(s string) string {
	b := []byte(s)
	for i, c := range b {
		if c >= 'A' && c <= 'Z' {
			b[i] = c | 0x20
		}
	}
	return string(b)
}

func unescape(s string) string {
	var out strings.Builder
	for i := 0; i < len(s); i++ {
		switch {
		case s[i] == '\\':
			text, size := escape(s[i+1:])
			out.WriteString(text)
			i += size
		case s[i] != '\'':
			out.WriteByte(s[i])
		case byteAt(s, i+1) == '\'':
			out.WriteByte('\'')
			i++
		default:
			i = continuation(s, i+1)
		}
	}
	return out.String()
}

// escape reads what follows a backslash.
func escape(s string) (text string, size int) {
	if i := strings.IndexByte("bfnrt", s[0]); i >= 0 {
		return "\b\f\n\r\t"[i : i+1], 1
	}
	for end := min(3, len(s)); end > 0; end-- {
		digits, base := s[:end], 8
		if s[0] == 'x' {
			digits, base = s[1:end], 16
		}
		if n, err := strconv.ParseUint(digits, base, 16); err == nil {
			return string([]byte{byte(n & 0xff)}), end
		}
	}
	if s[0] == 'u' || s[0] == 'U' {
		if r, _, rest, err := strconv.UnquoteChar(`\`+s[:min(9, len(s))], 0); err == nil {
			return string(r), min(9, len(s)) - len(rest)
		}
	}
	return s[:1], 1
}
