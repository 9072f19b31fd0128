package toolcall

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/lineage"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgjson"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/tool/mask"
)

// findings are what a call's SQL has taken from sensitive columns.
type findings struct {
	fields, written []string
	values          mask.Values
	// passedOn has the parameters of the call's statements, through which a script may store a value.
	passedOn []string
}

func (box *Toolbox) traceSQL(b *bundle.Bundle) {
	if box.tracer = lineage.New(b.Database.Sensitive, b.Database.SensitiveSources); box.tracer == nil {
		return
	}
	box.traced = map[string]*lineage.Statement{}
	for _, t := range b.Tools {
		for _, step := range t.SQL {
			box.traced[step.SQL] = box.tracer.Trace(step.SQL)
		}
	}
	for _, p := range b.Policies {
		for _, fact := range p.Facts {
			box.traced[fact.SQL] = box.tracer.Trace(fact.SQL)
		}
	}
}

// read runs a tool's or a fact's statements, and notes what they take from sensitive columns.
func (c *call) read(ctx context.Context, statements ...pgtext.Statement) ([]pgtext.Result, error) {
	results, err := c.query(ctx, statements...)
	if c.Toolbox.tracer == nil {
		return results, err
	}
	for i, statement := range statements[:min(len(statements), len(results)+1)] {
		traced := c.traceStatement(statement.SQL)
		if c.found != nil {
			c.found.passedOn = append(c.found.passedOn, statement.SQL)
			for _, arg := range statement.Args {
				c.found.passedOn = append(c.found.passedOn, string(arg))
			}
		}
		if !traced.Reads {
			continue
		}
		if c.found == nil {
			c.found = &findings{}
		}
		if i == len(results) {
			c.noteError(err)
		} else {
			c.noteResult(ctx, traced, results[i])
		}
	}
	return results, err
}

// traceStatement knows of the copies that the run's scripts have made, which a bundle cannot.
func (c *call) traceStatement(sql string) *lineage.Statement {
	tracer := c.Toolbox.tracer
	for _, earlier := range c.Calls {
		tracer = tracer.With(earlier.GetSensitive().GetWritten())
	}
	if c.found != nil {
		tracer = tracer.With(c.found.written)
	}
	if traced := c.Toolbox.traced[sql]; traced != nil && tracer == c.Toolbox.tracer {
		return traced
	}
	return tracer.Trace(sql)
}

func (c *call) noteResult(ctx context.Context, traced *lineage.Statement, result pgtext.Result) {
	found := c.found
	for table, columns := range traced.Written {
		for _, column := range columns {
			found.written = append(found.written, table+"."+column)
		}
	}
	names := make([]string, len(result.Fields))
	for i, field := range result.Fields {
		names[i] = field.Name
	}
	for i, taint := range traced.Fields(names) {
		if !taint.Any() {
			continue
		}
		whole := false
		for _, row := range result.Rows {
			var value any = string(row[i])
			// A failure to encode it fails the call where the result is made.
			if text, err := (pgjson.Encoder{Conn: c.tx.conn}).Value(ctx, result.Fields[i].DataTypeOID, row[i]); err == nil {
				value, _ = exact.Parse(text)
			}
			whole = traced.Values(taint, value, found.values.Add) || whole
		}
		if found.fields = append(found.fields, taint.Keys...); whole {
			found.fields = append(found.fields, keyOf(names, i))
		}
	}
}

// keyOf is a column's key in a row of JSON, where a repeated name has a number.
func keyOf(names []string, i int) string {
	if earlier := len(
		slices.DeleteFunc(slices.Clone(names[:i]), func(name string) bool { return name != names[i] }),
	); earlier > 0 {
		return names[i] + "_" + strconv.Itoa(earlier+1)
	}
	return names[i]
}

// noteError takes what an error quotes from the data: the value that Postgres could not convert,
// or the numbers and ids that a function raised. The model's own arguments are not the data's.
func (c *call) noteError(err error) {
	add := func(text string) {
		if !strings.Contains(c.step.GetArguments(), text) {
			c.found.values.Add(text)
		}
	}
	switch fault := pgtext.QueryFault(err); {
	case fault == nil:
	case fault.Routine == "exec_stmt_raise":
		lineage.Identifiers(fault.Message, add)
	case strings.HasPrefix(fault.Code, "22"):
		if start, end := strings.Index(fault.Message, `"`), strings.LastIndex(fault.Message, `"`); start < end {
			add(fault.Message[start+1 : end])
			lineage.Identifiers(fault.Message[start:end], add)
		}
	}
}

// markSensitive tells the step of the values that have left the call. Those that a script or a policy
// only looked at are kept nowhere.
func (c *call) markSensitive(result string, err error) {
	found := c.found
	if found == nil {
		return
	}
	texts := found.passedOn
	if err != nil {
		texts = append(texts, err.Error())
	}
	for _, request := range c.step.GetRequests() {
		texts = append(slices.AppendSeq(texts, maps.Values(request.GetHeaders())), request.GetUrl(), request.GetBody())
	}
	value, _ := exact.Parse(result)
	exact.Walk(value, func(leaf any) { texts = append(texts, exact.Text(leaf)) })
	values := map[string]bool{}
	for _, text := range append(texts, result) {
		found.values.Each(text, func(span mask.Span) { values[strings.ToValidUTF8(text[span.Start:span.End], "")] = true })
	}
	distinct := func(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }
	c.step.Sensitive = &gatev1.Sensitive{
		Fields:  distinct(found.fields),
		Values:  slices.Sorted(maps.Keys(values)),
		Written: distinct(found.written),
	}
}
