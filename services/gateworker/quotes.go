package gateworker

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/mask"
)

var (
	unescape = strings.NewReplacer(`\n`, "\n", `\r`, "\r", `\t`, "\t", `\"`, `"`, `\\`, `\`)
	escape   = strings.NewReplacer("\n", `\n`, "\r", `\r`, "\t", `\t`, `"`, `\"`, `\`, `\\`)
)

// A quotable is the text from which a reply can have a sensitive value. A recording keeps only the
// value's place in it, and a replay, which has the same request, finds the value there.
type quotable struct {
	text string
	// places has the offset of each character, and of the end. A volatile value counts as one, since its length may change.
	places []int
}

// quotableOf has a request's texts and the reference's arguments, each as it is, unescaped and escaped.
func quotableOf(request *modelv1.ChatRequest, reference string) *quotable {
	var all strings.Builder
	add := func(text string) {
		all.WriteString(text + "\n" + unescape.Replace(text) + "\n" + escape.Replace(text) + "\n")
	}
	for _, message := range request.GetMessages() {
		add(message.GetText())
		for _, call := range message.GetCalls() {
			add(call.GetArguments())
		}
	}
	add(reference)
	q := &quotable{text: all.String()}
	changing := volatile().FindAllStringIndex(q.text, -1)
	for at := range q.text {
		if len(changing) > 0 && at >= changing[0][1] {
			changing = changing[1:]
		}
		if len(changing) == 0 || at <= changing[0][0] {
			q.places = append(q.places, at)
		}
	}
	q.places = append(q.places, len(q.text))
	return q
}

// quote returns the placeholder of a value, or "" if the text does not have it. Where the reply has
// it in another case or grouping, the placeholder also has that spelling.
func (q *quotable) quote(value string) string {
	place := func(start, end int) string {
		first, startsThere := slices.BinarySearch(q.places, start)
		if last, endsThere := slices.BinarySearch(q.places, end); startsThere && endsThere {
			return fmt.Sprintf("«%d+%d", first, last-first)
		}
		return ""
	}
	for at := 0; ; at++ {
		skipped := strings.Index(q.text[at:], value)
		if skipped < 0 {
			break
		}
		if at += skipped; place(at, at+len(value)) != "" {
			return place(at, at+len(value)) + "»"
		}
	}
	var wanted mask.Values
	wanted.Add(value)
	found := ""
	wanted.Each(q.text, func(span mask.Span) {
		if mark := place(span.Start, span.End); found == "" && mark != "" &&
			respell(q.text[span.Start:span.End], spelling(value)) == value {
			found = mark + ":" + spelling(value) + "»"
		}
	})
	return found
}

// unquote returns a placeholder unchanged if the text has no such place.
func (q *quotable) unquote(mark string) string {
	var first, length int
	if _, err := fmt.Sscanf(mark, "«%d+%d", &first, &length); err != nil || first >= len(q.places) ||
		length >= len(q.places)-first {
		return mark
	}
	value := q.text[q.places[first]:q.places[first+length]]
	if _, spelt, ok := strings.Cut(strings.TrimSuffix(mark, "»"), ":"); ok {
		return respell(value, spelt)
	}
	return value
}

// spelling keeps a value's separators, and has X for each capital and x for any other character.
func spelling(value string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case mask.Folded(string(r)) == "":
			return r
		case unicode.IsUpper(r):
			return 'X'
		}
		return 'x'
	}, value)
}

func respell(value, spelt string) string {
	rest := []rune(mask.Folded(value))
	return strings.Map(func(r rune) rune {
		if mask.Folded(string(r)) == "" || len(rest) == 0 {
			return r
		}
		next := rest[0]
		if rest = rest[1:]; r == 'X' {
			return unicode.ToUpper(next)
		}
		return next
	}, spelt)
}

// madeUp replaces a sensitive value that a model invented by one of the same shape, which is still
// a number, a date or valid in a JSON string if the value was.
func madeUp(value string) string {
	escaped := false
	return strings.Map(func(r rune) rune {
		wasEscaped := escaped
		switch escaped = r == '\\' && !escaped; {
		case wasEscaped:
		case unicode.IsDigit(r):
			return '1'
		case unicode.IsLetter(r):
			return 'a'
		}
		return r
	}, value)
}
