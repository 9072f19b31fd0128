package twinpool

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/pgtext"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/journal"
)

// inspect changes nothing, so it may be repeated on a new connection.
func (s *slot) inspect(ctx context.Context, request *twinv1.Inspect) (*twinv1.LeaseResponse, error) {
	response, err := s.inspectOnce(ctx, request)
	if err != nil && s.keeper.Closed() && ctx.Err() == nil {
		if err = s.reconnect(ctx); err == nil {
			return s.inspectOnce(ctx, request)
		}
	}
	return response, err
}

func (s *slot) inspectOnce(ctx context.Context, request *twinv1.Inspect) (*twinv1.LeaseResponse, error) {
	response := &twinv1.LeaseResponse{}
	if request.GetDiff() {
		entries, err := s.entries(ctx, s.start)
		if err != nil {
			return nil, err
		}
		if response.Diff, err = s.tables.Diff(entries); err != nil {
			return nil, err
		}
	}
	prelude := []pgtext.Statement{pgtext.SQL("begin read only")}
	var unavailable string
	if request.GetAtStart() {
		// The start is reached by an undo that is rolled back.
		undo, err := s.undo(ctx, s.start)
		if errors.Is(err, journal.ErrCannotUndo) {
			unavailable = err.Error()
		} else if err != nil {
			return nil, err
		}
		prelude = slices.Concat([]pgtext.Statement{pgtext.SQL("begin")}, undo, []pgtext.Statement{pgtext.SQL("set transaction read only")})
	}
	// A query that fails aborts its transaction, so those after it get a new one.
	for queries := request.GetQueries(); len(response.GetResults()) < len(queries); {
		if unavailable != "" {
			response.Results = append(response.Results, &twinv1.QueryResult{Error: unavailable})
			continue
		}
		batch := slices.Clone(prelude)
		for _, query := range queries[len(response.GetResults()):] {
			statement := pgtext.FromStatement(query)
			statement.MaxBytes = maxQueryBytes
			batch = append(batch, statement)
		}
		results, err := s.keeper.Run(ctx, append(batch, pgtext.SQL("rollback"))...)
		for i := len(prelude); i < min(len(results), len(batch)); i++ {
			response.Results = append(response.Results, wrap(results[i]))
		}
		if err == nil {
			break
		}
		fault := pgtext.QueryFault(err)
		if err := errors.Join(err, s.keeper.Rollback(ctx)); fault == nil {
			return nil, err
		}
		if len(results) < len(prelude) {
			unavailable = describe(fault)
		} else {
			response.Results = append(response.Results, &twinv1.QueryResult{Error: describe(fault)})
		}
	}
	return response, nil
}

func wrap(result pgtext.Result) *twinv1.QueryResult {
	if result.Cut {
		return &twinv1.QueryResult{Error: fmt.Sprintf("it returned %d rows, more than the limit of %d MiB", result.Count, maxQueryBytes>>20)}
	}
	wrapped := &twinv1.QueryResult{}
	for _, field := range result.Fields {
		wrapped.Fields = append(wrapped.Fields, &twinv1.Field{Name: field.Name, TableOid: field.TableOID, ColumnNumber: int32(field.TableAttributeNumber)})
	}
	for _, row := range result.Rows {
		wrapped.Rows = append(wrapped.Rows, pgtext.ToRow(row))
	}
	return wrapped
}
