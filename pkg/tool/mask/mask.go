// Package mask hides the values of sensitive arguments and columns. A value that a run has shown to
// be sensitive is hidden wherever else it stands, in messages and errors too.
package mask

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

// Hidden stands in for a value.
const Hidden = "[masked]"

// A Mask knows one run's sensitive values. A nil Mask hides nothing.
type Mask struct {
	// names has those that the bundle lists, and those that the run's SQL has given to their values.
	names []string
	// named finds a sensitive field in text that only quotes JSON, a row or a form.
	named *regexp.Regexp
	// derived and written have the columns that hold copies: by the bundle's SQL, and by this run's.
	derived map[string][]string
	written []string
	values  Values
}

// For learns from a trace and a diff. It returns nil if the bundle marks nothing as sensitive.
func For(b *bundle.Bundle, trace []*gatev1.Step, changes []*twinv1.Change) *Mask {
	var names []string
	for _, tool := range b.Tools {
		names = append(names, tool.Sensitive...)
	}
	for _, column := range b.Database.Sensitive {
		names = append(names, column[strings.LastIndex(column, ".")+1:])
	}
	if len(names) == 0 {
		return nil
	}
	m := &Mask{derived: b.Database.SensitiveSources}
	for _, step := range trace {
		names = append(names, step.GetCall().GetSensitive().GetFields()...)
	}
	m.addNames(names)
	for _, step := range trace {
		m.LearnCall(step.GetCall())
	}
	m.LearnChanges(changes...)
	return m
}

// Fresh returns a mask for the same bundle that has learnt no value.
func (m *Mask) Fresh() *Mask {
	if m == nil {
		return nil
	}
	return &Mask{names: m.names, named: m.named, derived: m.derived}
}

func (m *Mask) addNames(names []string) {
	if !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(m.names, name) }) {
		return
	}
	m.names = slices.Compact(slices.Sorted(slices.Values(slices.Concat(m.names, names))))
	quoted := make([]string, len(m.names))
	for i, name := range m.names {
		quoted[i] = regexp.QuoteMeta(name)
	}
	// A check quotes an updated column as name="old" → "new".
	const value = `"(?:[^"\\]|\\.)*"?|\[[^\]]*\]?|[^\s,&(){}"]+`
	m.named = regexp.MustCompile(
		fmt.Sprintf(`("(?:%[1]s)"\s*:\s*|(?:^|[\s(?&])(?:%[1]s)=)(%[2]s)( → (?:%[2]s))?`, strings.Join(quoted, "|"), value),
	)
}

// LearnCall takes the sensitive values of a call, under whatever names its SQL gave them.
func (m *Mask) LearnCall(call *gatev1.CallStep) {
	if m == nil || call == nil {
		return
	}
	m.addNames(call.GetSensitive().GetFields())
	m.written = append(m.written, call.GetSensitive().GetWritten()...)
	for _, value := range call.GetSensitive().GetValues() {
		m.values.Add(value)
	}
	m.Learn(call.GetArguments(), call.GetResult())
}

// Learn takes the values of sensitive fields from JSON documents.
func (m *Mask) Learn(documents ...string) {
	if m == nil {
		return
	}
	for _, document := range documents {
		value, _ := exact.Parse(document) // One with a number out of range still has its fields.
		if value == nil {
			value = document
		}
		m.fields(value, func(field any) { exact.Walk(field, m.add) })
		exact.Walk(value, func(leaf any) {
			text, _ := leaf.(string)
			for _, match := range m.named.FindAllStringSubmatch(text, -1) {
				if field, err := exact.Parse(match[2]); err == nil {
					exact.Walk(field, m.add)
				}
			}
		})
	}
}

func (m *Mask) add(leaf any) {
	if _, isBool := leaf.(bool); leaf != nil && !isBool {
		m.values.Add(exact.Text(leaf))
	}
}

// fields hides each sensitive field of a value in place, after showing it to see.
func (m *Mask) fields(value any, see func(any)) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			m.fields(item, see)
		}
	case map[string]any:
		for name, field := range value {
			if field != nil && slices.Contains(m.names, name) {
				see(field)
				value[name] = Hidden
			} else {
				m.fields(field, see)
			}
		}
	}
}

// Text hides values in prose or in a JSON document.
func (m *Mask) Text(text string) string {
	if m == nil {
		return text
	}
	value, _ := exact.Parse(text)
	if value == nil || !strings.ContainsAny(text, `{["`) {
		return m.prose(text)
	}
	changed := false
	m.fields(value, func(any) { changed = true })
	value = exact.Map(value, func(leaf any) any {
		text := exact.Text(leaf)
		if masked := m.prose(text); leaf != nil && masked != text {
			changed = true
			return masked
		}
		return leaf
	})
	if m.keys(value, func() { changed = true }); !changed {
		return text
	}
	return exact.String(value)
}

// keys hides, in place, the values that stand as the keys of objects.
func (m *Mask) keys(value any, changed func()) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			m.keys(item, changed)
		}
	case map[string]any:
		for i, key := range slices.Sorted(maps.Keys(value)) {
			field := value[key]
			if m.keys(field, changed); slices.Contains(m.values.spans(key), Span{0, len(key)}) {
				delete(value, key)
				value[fmt.Sprintf("%s %d", Hidden, i+1)] = field
				changed()
			}
		}
	}
}

func (m *Mask) prose(text string) string {
	text = m.named.ReplaceAllStringFunc(text, func(field string) string {
		switch match := m.named.FindStringSubmatch(field); {
		case match[2] == "null" && match[3] == "":
			return field
		case strings.HasPrefix(match[1], `"`):
			return match[1] + `"` + Hidden + `"`
		default:
			return match[1] + Hidden
		}
	})
	return Replace(text, m.values.spans(text), func(string) string { return Hidden })
}

// Spans returns, in order, the places in a text of sensitive values and of what sensitive fields hold.
func (m *Mask) Spans(text string) []Span {
	if m == nil {
		return nil
	}
	spans := m.values.spans(text)
	for _, match := range m.named.FindAllStringSubmatchIndex(text, -1) {
		held := text[match[4]:match[5]]
		field := Span{match[5] - len(strings.TrimPrefix(held, `"`)), match[4] + len(strings.TrimSuffix(held, `"`))}
		overlaps := slices.ContainsFunc(spans, func(s Span) bool { return s.Start < field.End && field.Start < s.End })
		if field.Start < field.End && !overlaps && !slices.Contains([]string{"null", "true", "false"}, held) {
			spans = append(spans, field)
		}
	}
	slices.SortFunc(spans, func(a, b Span) int { return a.Start - b.Start })
	return spans
}
