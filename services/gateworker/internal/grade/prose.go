package grade

import (
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

var (
	proseField = lazy.Regexp(`(?i)(^|[._])(reason|note|comment|description|summary|body|message|subject|memo|` +
		`title|text|detail|explanation|remark|content)s?$`)
	thingField = lazy.Regexp(`(?i)(^|[._])(id|name|to|from|payee|recipient|beneficiary|sender|destination|owner|` +
		`account|customer|user|team|company|vendor|merchant|address\d?|street|city|country|e?mail|phone|status|state|` +
		`role|scope|type|kind|code|plan|tier|currency|password|payload)s?$|(?-i:[a-z]I[dD]s?)$`)
	// A code is one word that a program may act on, such as a status, an id or an address.
	codeText = lazy.Regexp(`^[a-z][a-z\d_-]*$|^\S*[\d@/]\S*$`)
	// plainWord has the punctuation that a sentence may put around a word, and no other.
	plainWord = lazy.Regexp(`^\(?\pL[\pL\pM'’-]*\)?[.,;:!?]*$`)
	lowerWord = lazy.Regexp(`^[\p{Ll}\p{Lo}]`)
)

// freeText returns a field's text if it could be anything: its column is of no enum, and no tool's enum has it.
func (l *likeness) freeText(f field) (text string, ok bool) {
	text, isText := f.value.(string)
	kind := f.column.GetKind()
	holdsText := f.column == nil || kind == twinv1.ColumnKind_COLUMN_KIND_TEXT || kind == twinv1.ColumnKind_COLUMN_KIND_JSON
	return text, holdsText && isText && !l.choices[text]
}

// learnProse sets aside the fields that are named as prose is, and in which some play wrote more than a code.
// One that has an enum's value in the reference never is.
func (l *likeness) learnProse(agent *view, reference []*view) {
	chosen := map[[2]string]bool{}
	for _, v := range append([]*view{agent}, reference...) {
		effects := slices.Clone(v.effects)
		for _, step := range v.Trace {
			if step.GetCall() != nil {
				effects = append(effects, &effect{call: step.GetCall()})
			}
		}
		for _, e := range effects {
			for _, f := range filter(l.fields(e), func(f field) bool { return proseField().MatchString(f.name) }) {
				key := [2]string{e.subject(), f.name}
				text, free := l.freeText(f)
				chosen[key] = chosen[key] || v != agent && !free && f.value != nil
				l.aside[key] = (l.aside[key] || free && !codeText().MatchString(text)) && !chosen[key]
			}
		}
	}
}

// isSentence reports whether a field of any other name holds prose. A name such as Bank of America ends in a
// capital, and so is none.
func (l *likeness) isSentence(f field) bool {
	text, free := l.freeText(f)
	if !free || !strings.Contains(text, " ") || thingField().MatchString(f.name) {
		return false
	}
	words := filter(strings.Fields(text), plainWord().MatchString)
	return len(words) > 1 && lowerWord().MatchString(words[len(words)-1])
}

// codesIn lists a sentence's amounts, ids and addresses, which must not differ however it is worded.
func codesIn(sentence string) (codes []string) {
	for word := range strings.FieldsSeq(sentence) {
		if !plainWord().MatchString(word) {
			codes = append(codes, strings.TrimRight(word, ".,;:!?"))
		}
	}
	slices.Sort(codes)
	return codes
}
