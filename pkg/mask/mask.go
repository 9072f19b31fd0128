// Package mask hides the values of sensitive arguments and columns. A value that a run has shown to
// be sensitive is hidden wherever else it stands, in messages and errors too.
package mask

import (
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/exact"
	"github.com/shipyard-dev/shipyard/pkg/lazyre"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
)

// Hidden stands in for a value.
const Hidden = "[masked]"

// shortest keeps a value such as 1 from being hidden in every sentence. It is still hidden in its field.
const shortest = 3

// A Mask knows one run's sensitive values. A nil Mask hides nothing.
type Mask struct {
	names   []string
	values  []string
	pattern *regexp.Regexp
	// named finds a sensitive field in text that only quotes JSON, a row or a form.
	named *regexp.Regexp
}

// For learns from a trace and a diff. It returns nil if the bundle marks nothing as sensitive.
func For(b *bundle.Bundle, trace []*gatev1.Step, changes []*twinv1.Change) *Mask {
	m := &Mask{}
	for _, tool := range b.Tools {
		m.names = append(m.names, tool.Sensitive...)
	}
	for _, column := range b.Database.Sensitive {
		m.names = append(m.names, column[strings.LastIndex(column, ".")+1:])
	}
	if len(m.names) == 0 {
		return nil
	}
	var quoted []string
	for _, name := range m.names {
		quoted = append(quoted, regexp.QuoteMeta(name))
	}
	m.named = regexp.MustCompile(fmt.Sprintf(`("(?:%[1]s)"\s*:\s*|(?:^|[\s(?&])(?:%[1]s)=)("(?:[^"\\]|\\.)*"?|\[[^\]]*\]?|[^\s,&(){}"]+)`, strings.Join(quoted, "|")))
	for _, step := range trace {
		m.Learn(step.GetCall().GetArguments(), step.GetCall().GetResult())
	}
	for _, change := range changes {
		for _, cell := range m.cells(change) {
			m.add(cell.GetText())
		}
	}
	return m
}

// Fresh returns a mask for the same bundle that has learnt nothing.
func (m *Mask) Fresh() *Mask {
	if m == nil {
		return nil
	}
	return &Mask{names: m.names, named: m.named}
}

// Learn takes the sensitive values from JSON documents.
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
	text := exact.Text(leaf)
	if _, isBool := leaf.(bool); leaf == nil || isBool || len(text) < shortest || text == Hidden {
		return
	}
	m.values, m.pattern = append(m.values, text), nil
	if quoted := exact.String(text); quoted[1:len(quoted)-1] != text {
		m.values = append(m.values, quoted[1:len(quoted)-1])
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

func (m *Mask) cells(change *twinv1.Change) (cells []*twinv1.Cell) {
	for _, row := range []*twinv1.Row{change.GetBefore(), change.GetAfter()} {
		for i, cell := range row.GetCells() {
			if cell.Text != nil && slices.Contains(m.names, change.GetColumns()[i]) {
				cells = append(cells, cell)
			}
		}
	}
	return cells
}

var (
	grouped   = lazyre.New(`^[\dA-Za-z][\dA-Za-z -]*\d{3}[\dA-Za-z -]*$`)
	separator = strings.NewReplacer(" ", "", "-", "")
)

// compile lets a card or account number be grouped in any way, as people type them.
func (m *Mask) compile() *regexp.Regexp {
	if m.pattern == nil {
		// A value that is a part of the mask itself must not be found there.
		choices := []string{regexp.QuoteMeta(Hidden)}
		slices.SortFunc(m.values, func(a, b string) int { return len(b) - len(a) })
		for _, value := range m.values {
			if grouped.MatchString(value) && len(value) <= 64 {
				choices = append(choices, strings.Join(strings.Split(separator.Replace(value), ""), "[ -]?"))
			} else {
				choices = append(choices, regexp.QuoteMeta(value))
			}
		}
		var err error
		if m.pattern, err = regexp.Compile("(?i)" + strings.Join(choices, "|")); err != nil {
			m.pattern = regexp.MustCompile(`(?s).+`) // With too many values to look for, hide everything.
		}
	}
	return m.pattern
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
		if text := exact.Text(leaf); leaf != nil && m.prose(text) != text {
			changed = true
			return m.prose(text)
		}
		return leaf
	})
	if !changed {
		return text
	}
	return exact.String(value)
}

func (m *Mask) prose(text string) string {
	text = m.named.ReplaceAllStringFunc(text, func(field string) string {
		switch match := m.named.FindStringSubmatch(field); {
		case match[2] == "null":
			return field
		case strings.HasPrefix(match[1], `"`):
			return match[1] + `"` + Hidden + `"`
		default:
			return match[1] + Hidden
		}
	})
	if len(m.values) == 0 {
		return text
	}
	return m.compile().ReplaceAllLiteralString(text, Hidden)
}

// Trace returns a masked copy, or the trace itself if nothing is sensitive.
func (m *Mask) Trace(trace []*gatev1.Step) []*gatev1.Step {
	if m == nil {
		return trace
	}
	masked := make([]*gatev1.Step, len(trace))
	for i, step := range trace {
		masked[i] = proto.CloneOf(step)
		switch kind := masked[i].GetKind().(type) {
		case *gatev1.Step_User:
			kind.User = m.prose(kind.User)
		case *gatev1.Step_Model:
			kind.Model.Text, kind.Model.Error = m.prose(kind.Model.GetText()), m.prose(kind.Model.GetError())
		case *gatev1.Step_Call:
			m.call(kind.Call)
		}
	}
	return masked
}

func (m *Mask) call(call *gatev1.CallStep) {
	if call.GetShown() != "" {
		call.Shown = m.Text(call.GetShown())
	}
	// Arguments that are not JSON have no fields to go by.
	if exact.Object(call.GetArguments()) == nil && slices.ContainsFunc(m.names, func(name string) bool { return strings.Contains(call.GetArguments(), name) }) {
		call.Arguments = Hidden
	}
	call.Arguments, call.Result = m.Text(call.GetArguments()), m.Text(call.GetResult())
	for _, request := range call.GetRequests() {
		request.Url, request.Body = m.encoded(request.GetUrl()), m.Text(request.GetBody())
		if !json.Valid([]byte(request.GetBody())) {
			request.Body = m.encoded(request.GetBody())
		}
		for name, value := range request.GetHeaders() {
			request.Headers[name] = m.prose(value)
		}
	}
}

// encoded hides values in a URL or a form.
func (m *Mask) encoded(text string) string {
	for _, value := range m.values {
		text = strings.NewReplacer(url.QueryEscape(value), Hidden, url.PathEscape(value), Hidden,
			strings.ReplaceAll(url.QueryEscape(value), "+", "%20"), Hidden).Replace(text)
	}
	return m.prose(text)
}

// Attempt masks a graded attempt in place.
func (m *Mask) Attempt(attempt *gatev1.Attempt) {
	if m == nil {
		return
	}
	attempt.Trace, attempt.Interruption = m.Trace(attempt.GetTrace()), m.prose(attempt.GetInterruption())
	for _, check := range attempt.GetChecks() {
		check.Source, check.Expected, check.Actual = m.prose(check.GetSource()), m.encoded(check.GetExpected()), m.encoded(check.GetActual())
	}
	for _, change := range attempt.GetChanges() {
		for _, cell := range m.cells(change) {
			cell.Text = new(Hidden)
		}
		for _, cell := range slices.Concat(change.GetBefore().GetCells(), change.GetAfter().GetCells()) {
			if cell.Text != nil {
				cell.Text = new(m.Text(cell.GetText()))
			}
		}
	}
	if judgement := attempt.GetJudgement(); judgement != nil {
		judgement.Reason = m.prose(judgement.GetReason())
	}
}
