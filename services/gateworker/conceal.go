package gateworker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/mask"
	"github.com/shipyard-dev/shipyard/services/gateworker/internal/modelapi"
)

// conceal takes the sensitive values out of the result, and adds the replies to record without them.
func (e *execution) conceal(ctx context.Context) (*mask.Mask, error) {
	trace, changes := slices.Clone(e.result.GetTrace()), []*twinv1.Change(nil)
	for _, state := range e.played {
		trace, changes = append(trace, state.Trace...), slices.Concat(changes, state.Diff.GetChanges(), state.Diff.GetUndone())
	}
	m := mask.For(e.loaded.bundle, trace, changes)
	exchanges := cmp.Or(e.recording, &recording{}).exchanges
	// An external agent may tell its model what no trace shows.
	for _, x := range exchanges {
		for _, message := range append(x.request.GetMessages(), x.reply) {
			m.Learn(textsOf(message)...)
		}
	}
	// A search, like the team's own programs, reads rows that no trace shows.
	if m != nil && (e.sqlWords != nil || e.confirming) {
		said := e.said(exchanges)
		values, err := e.sensitiveIn(ctx, m, said)
		if err != nil {
			values = said // There is no telling which parts are safe.
		}
		m.LearnCall(&gatev1.CallStep{Sensitive: &gatev1.Sensitive{Values: values}})
	}
	for _, x := range exchanges {
		digest, reply, err := e.recording.record(e.event.GetModel(), x, m)
		if err != nil {
			return nil, err
		}
		key := e.replyKey(digest)
		e.result.Recorded = append(
			e.result.Recorded,
			&gatev1.RecordedReply{Scenario: key.scenario, Run: key.run, Request: digest, Message: reply},
		)
	}
	m.Attempt(e.result, e.loaded.suite.GetSensitiveFields()...)
	return m, nil
}

func textsOf(message *modelv1.Message) []string {
	texts := []string{message.GetText()}
	for _, call := range message.GetCalls() {
		texts = append(texts, call.GetArguments())
	}
	return texts
}

// said has all of an external agent's own text that the result will keep.
func (e *execution) said(exchanges []exchange) []string {
	texts := []string{e.result.GetInterruption()}
	for _, step := range e.result.GetTrace() {
		texts = append(texts, step.GetModel().GetText(), step.GetCall().GetArguments())
		if call := step.GetCall(); call.GetOwn() || e.loaded.bundle.AppOf(call.GetTool()) != nil {
			texts = append(texts, call.GetResult())
			for _, request := range call.GetRequests() {
				sent := request.GetUrl() + "\n" + request.GetBody()
				unescaped, _ := url.QueryUnescape(sent)
				texts = append(texts, sent, unescaped)
			}
		}
	}
	texts = append(texts, e.result.GetLogs()...)
	for _, change := range e.result.GetChanges() {
		for _, cell := range change.GetAfter().GetCells() {
			texts = append(texts, cell.GetText())
		}
	}
	for _, x := range exchanges {
		texts = append(texts, textsOf(x.reply)...)
		if modelapi.Embeds(x.request.GetOriginal()) {
			for _, message := range x.request.GetMessages() {
				texts = append(texts, message.GetText())
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(texts)))
}

// sensitiveIn asks the twin which values of its sensitive columns the texts have. No trace shows
// what an app or an external agent has read with its own SQL.
func (e *execution) sensitiveIn(ctx context.Context, m *mask.Mask, texts []string) (values []string, err error) {
	tables, err := e.tables(ctx, e.loaded)
	if err != nil {
		return nil, err
	}
	all := strings.Join(texts, "\n")
	all = strings.ReplaceAll(all+"\n"+unescape.Replace(all), "\x00", "")
	request := &twinv1.Inspect{}
	for _, table := range tables {
		for _, column := range table.GetColumns() {
			if table.GetKind() != twinv1.TableKind_TABLE_KIND_VIEW && !table.GetPartition() &&
				m.SensitiveColumn(table.GetName(), column.GetName()) {
				request.Queries = append(request.Queries, &twinv1.Statement{Args: []*twinv1.Cell{{Text: &all}}, Sql: fmt.Sprintf(
					`select distinct %[1]s::text from %[2]s where strpos((select lower(translate($1::text, ' -', ''))), lower(translate(%[1]s::text, ' -', ''))) > 0`,
					pgx.Identifier{column.GetName()}.Sanitize(),
					table.GetSqlName(),
				)})
			}
		}
	}
	response, err := e.twin.Inspect(request)
	for _, result := range response.GetResults() {
		if result.GetError() != "" {
			return nil, errors.New(result.GetError())
		}
		for _, row := range result.GetRows() {
			values = append(values, row.GetCells()[0].GetText())
		}
	}
	return values, err
}
