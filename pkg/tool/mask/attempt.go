package mask

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/lineage"
)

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
			kind.User, masked[i].CallerJson = m.prose(kind.User), m.Text(step.GetCallerJson())
		case *gatev1.Step_Model:
			kind.Model.Text, kind.Model.Error = m.prose(kind.Model.GetText()), m.prose(kind.Model.GetError())
		case *gatev1.Step_Call:
			m.call(kind.Call)
		}
	}
	return masked
}

func (m *Mask) call(call *gatev1.CallStep) {
	// Arguments that are not JSON have no fields to go by.
	if exact.Object(call.GetArguments()) == nil &&
		slices.ContainsFunc(m.names, func(name string) bool { return strings.Contains(call.GetArguments(), name) }) {
		call.Arguments = Hidden
	}
	call.Arguments, call.Result, call.Shown, call.Sensitive = m.Text(call.GetArguments()), m.Text(call.GetResult()),
		m.Text(call.GetShown()), nil
	for _, request := range call.GetRequests() {
		request.Url, request.Body = m.prose(request.GetUrl()), m.Text(request.GetBody())
		for name, value := range request.GetHeaders() {
			request.Headers[name] = m.prose(value)
		}
	}
}

// SensitiveColumn goes by a column's name, or by what is copied into it.
func (m *Mask) SensitiveColumn(table, column string) bool {
	table = table[strings.LastIndex(table, ".")+1:]
	return slices.Contains(m.names, column) ||
		slices.ContainsFunc([]string{column, lineage.Everything}, func(name string) bool {
			return slices.Contains(m.derived[table], name) || slices.Contains(m.written, table+"."+name)
		})
}

// LearnRow takes the sensitive columns of a table's row, and their values.
func (m *Mask) LearnRow(table string, row map[string]any) {
	if m != nil {
		m.addNames(
			slices.DeleteFunc(slices.Collect(maps.Keys(row)), func(column string) bool { return !m.SensitiveColumn(table, column) }),
		)
		m.Learn(exact.String(row))
	}
}

func (m *Mask) cells(change *twinv1.Change, see func(column string, cell *twinv1.Cell)) {
	for _, row := range []*twinv1.Row{change.GetBefore(), change.GetAfter()} {
		for i, cell := range row.GetCells() {
			if column := change.GetColumns()[i]; cell.Text != nil && m.SensitiveColumn(change.GetTable(), column) {
				see(column, cell)
			}
		}
	}
}

var (
	// badValue matches the part of a Postgres error that quotes a value which a query could not convert.
	badValue = lazy.Regexp(
		`(invalid input (?:syntax|value) for [^:]+: |malformed \w+ literal: |out of range: )"(?s:.*)"|(value )"[^"]*"( is out of range)`,
	)
	// sum matches what an assertion has added up, which may be one row's value.
	sum = lazy.Regexp(`sum of (.+?) is [^\s,]+`)
)

// Attempt masks a graded attempt in place. Checks may quote rows whose sensitive columns have other names too.
func (m *Mask) Attempt(attempt *gatev1.Attempt, otherNames ...string) {
	if m == nil {
		return
	}
	attempt.Trace = m.Trace(attempt.GetTrace())
	for _, change := range attempt.GetChanges() {
		m.cells(change, func(column string, cell *twinv1.Cell) {
			if cell.Text = new(Hidden); !slices.Contains(otherNames, column) {
				otherNames = append(slices.Clip(otherNames), column)
			}
		})
		for _, cell := range slices.Concat(change.GetBefore().GetCells(), change.GetAfter().GetCells()) {
			if cell.Text != nil {
				cell.Text = new(m.Text(cell.GetText()))
			}
		}
	}
	if judgement := attempt.GetJudgement(); judgement != nil {
		judgement.Reason = m.prose(judgement.GetReason())
	}
	wider := *m
	wider.addNames(otherNames)
	found := func(text string) string {
		return wider.prose(badValue().ReplaceAllString(text, `${1}${2}"`+Hidden+`"${3}`))
	}
	attempt.Interruption = found(attempt.GetInterruption())
	for i, warning := range attempt.GetWarnings() {
		attempt.Warnings[i] = m.prose(warning)
	}
	for i, log := range attempt.GetLogs() {
		attempt.Logs[i] = found(log)
	}
	for _, check := range attempt.GetChecks() {
		check.Source, check.Expected, check.Actual = m.prose(check.GetSource()), wider.prose(check.GetExpected()),
			found(check.GetActual())
		for _, match := range sum().FindAllStringSubmatch(check.GetActual(), -1) {
			if slices.ContainsFunc(check.GetTables(), func(table string) bool { return m.SensitiveColumn(table, match[1]) }) {
				check.Actual = strings.Replace(check.GetActual(), match[0], "sum of "+match[1]+" is "+Hidden, 1)
			}
		}
	}
}
