package outbound

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
)

// shortestSecret leaves out values such as 1 or eu, which are part of too much ordinary text.
const shortestSecret = 4

// Secrets maps the variables that a call has read to their values.
type Secrets map[string]string

var (
	percentEscape = lazy.Regexp(`%[0-9A-F]{2}`)
	jsonScalar    = lazy.Regexp(`"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*`)
	// Such a value turns up by chance in other numbers and ids, so it is masked only where it stands alone.
	shortID = lazy.Regexp(`^[\w.-]{1,15}$`)
	// An id goes on through a dot, dash or underscore. An escape such as %3D or \n is no part of it.
	idBefore     = lazy.Regexp(`([\pL\pN][._-]?|\$\{)$`)
	idAfter      = lazy.Regexp(`^[._-]?[\pL\pN]`)
	escapeBefore = lazy.Regexp(`(%[[:xdigit:]]{2}|\\[bfnrt]|\\u[[:xdigit:]]{4})$`)
	// JavaScript's encodeURIComponent leaves these alone.
	unescapeMarks = strings.NewReplacer("%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*")
	shortEscapes  = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\b", `\b`, "\f", `\f`, "\n", `\n`, "\r", `\r`, "\t", `\t`)
)

// spellings lists the ways in which a server or a script is likely to repeat a value.
func spellings(value string) []string {
	all := []string{value, strings.TrimSpace(value)}
	for _, escaped := range []string{url.QueryEscape(value), url.PathEscape(value), escapeURL(value), escapePath(value), unescapeMarks.Replace(escapeURL(value))} {
		all = append(all, escaped, percentEscape().ReplaceAllStringFunc(escaped, strings.ToLower))
	}
	htmlSafe, _ := json.Marshal(value) // A string always encodes.
	for _, quoted := range []string{exact.String(value), string(htmlSafe)} {
		inner := quoted[1 : len(quoted)-1]
		all = append(all, inner, strings.ReplaceAll(inner, "/", `\/`))
	}
	for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
		all = append(all, encoding.EncodeToString([]byte(value)))
		// Inside longer text, as in user:password, it starts at any of three offsets. These are the
		// characters that depend on the value alone.
		for offset := range 3 {
			encoded := encoding.EncodeToString(append(make([]byte, offset), value...))
			all = append(all, encoded[(offset*8+5)/6:(offset+len(value))*8/6])
		}
	}
	return all
}

// names has the variable of each spelling.
func (s Secrets) names() map[string]string {
	names := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(s)) {
		if len(s[name]) < shortestSecret {
			continue
		}
		for _, spelling := range spellings(s[name]) {
			if len(spelling) >= shortestSecret {
				names[spelling] = name
			}
		}
	}
	return names
}

// Mask writes ${NAME} in the place of each secret.
func (s Secrets) Mask(text string) string { return s.Masker().Text(text) }

// MaskJSON masks a document.
func (s Secrets) MaskJSON(document string) string { return s.Masker().JSON(document) }

// A Masker is secrets made ready for many texts. It is safe for concurrent use.
type Masker struct {
	replacer *strings.Replacer
	// alone has the values that are masked only where they stand alone, each with its mask.
	alone  [][2]string
	values []string
	// signs has each spelling, and how a JSON string has it unless that uses \u or \/.
	signs []string
}

// Masker takes the secrets as they are now.
func (s Secrets) Masker() Masker {
	if len(s) == 0 {
		return Masker{}
	}
	names := s.names()
	m := Masker{values: slices.Collect(maps.Values(s))}
	var pairs []string
	// The longest goes first, or one secret that starts another would leave the other's end showing.
	for _, spelling := range slices.SortedFunc(maps.Keys(names), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		name := names[spelling]
		if spelling == strings.TrimSpace(s[name]) && shortID().MatchString(spelling) {
			m.alone = append(m.alone, [2]string{spelling, mask(name)})
		} else {
			pairs = append(pairs, spelling, mask(name))
		}
		m.signs = append(m.signs, spelling, shortEscapes.Replace(spelling))
	}
	m.replacer, m.signs = strings.NewReplacer(pairs...), slices.Compact(append(m.signs, `\u`, `\/`))
	return m
}

// Text writes ${NAME} in the place of each secret.
func (m Masker) Text(text string) string {
	if m.replacer == nil {
		return text
	}
	text = m.replacer.Replace(text)
	for _, pair := range m.alone {
		text = replaceAlone(text, pair[0], pair[1])
	}
	return text
}

func replaceAlone(text, value, replacement string) string {
	const near = 6 // The longest escape.
	var out strings.Builder
	copied := 0
	for from := 0; ; {
		i := strings.Index(text[from:], value)
		if i < 0 {
			return out.String() + text[copied:]
		}
		start, end := from+i, from+i+len(value)
		before := text[max(0, start-near):start]
		if idAfter().MatchString(text[end:]) || idBefore().MatchString(before) && !escapeBefore().MatchString(before) {
			from = start + 1
			continue
		}
		out.WriteString(text[copied:start] + replacement)
		copied, from = end, end
	}
}

// JSON masks a document's strings, however they are escaped, and any number that is a whole secret.
func (m Masker) JSON(document string) string {
	if utf8.ValidString(document) &&
		!slices.ContainsFunc(m.signs, func(sign string) bool { return strings.Contains(document, sign) }) ||
		m.replacer == nil {
		return document
	}
	// A secret that is not spelt out can only be in a string with an escape.
	spelt := m.Text(document) != document
	if !spelt && !strings.Contains(document, `\`) {
		return document
	}
	return jsonScalar().ReplaceAllStringFunc(document, func(scalar string) string {
		text := scalar
		if !spelt && !strings.Contains(scalar, `\`) ||
			json.Unmarshal([]byte(scalar), &text) != nil && !slices.Contains(m.values, scalar) {
			return scalar
		}
		if masked := m.Text(text); masked != text {
			return exact.String(masked)
		}
		return scalar
	})
}
