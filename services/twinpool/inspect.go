package twinpool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/pb/twinv1"
	"github.com/shipyard-dev/shipyard/pkg/postgres/journal"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

const maxQueryBytes = 64 << 20

// inspect changes nothing, so it may be repeated on a new connection.
func (s *slot) inspect(ctx context.Context, request *twinv1.Inspect) (response *twinv1.LeaseResponse, err error) {
	err = s.withKeeper(ctx, func() (err error) {
		response, err = s.inspectOnce(ctx, request)
		return err
	})
	return response, err
}

func (s *slot) inspectOnce(ctx context.Context, request *twinv1.Inspect) (*twinv1.LeaseResponse, error) {
	response := &twinv1.LeaseResponse{}
	var entries []journal.Entry
	var unavailable string
	if request.GetOfSetup() {
		return s.setupDiff(ctx)
	}
	if request.GetDiff() && !request.GetAtStart() {
		if response, err := s.inspectTogether(ctx, request.GetQueries()); response != nil || err != nil {
			return response, err
		}
	}
	if request.GetDiff() || request.GetAtStart() {
		var err error
		entries, err = s.holdersEntries(ctx)
		if errors.Is(err, journal.ErrTooLarge) {
			if request.GetAtStart() {
				unavailable = err.Error()
			}
			if err = nil; request.GetDiff() {
				response.Diff, err = s.tables.Sample(ctx, s.keeper, s.start)
			}
		} else if err == nil && request.GetDiff() {
			response.Diff, err = s.tables.Diff(entries)
		}
		if err != nil {
			return nil, err
		}
	}
	prelude := s.readOnly()
	if request.GetAtStart() {
		// The start is reached by an undo that is proven, and rolled back.
		undo, err := s.tables.Undo(entries)
		if err != nil {
			unavailable = err.Error()
		}
		prelude = slices.Concat(
			[]pgtext.Statement{pgtext.SQL("begin")},
			undo,
			s.inTimeZone(),
			[]pgtext.Statement{pgtext.SQL("set transaction read only"), journal.Read(s.start)},
		)
	}
	forgotten := false
	// A query that fails aborts its transaction, so those after it get a new one.
	for queries := request.GetQueries(); len(response.GetResults()) < len(queries); {
		if unavailable != "" {
			response.Results = append(response.Results, &twinv1.QueryResult{Error: unavailable})
			continue
		}
		batch := slices.Concat(prelude, s.queries(queries[len(response.GetResults()):]))
		results, err := s.keeper.Run(ctx, append(batch, pgtext.SQL("rollback"))...)
		if request.GetAtStart() && len(results) >= len(prelude) {
			if _, unproven := proven(results[len(prelude)-1]); unproven != nil {
				unavailable, results = unproven.Error(), nil
			}
		}
		for i := len(prelude); i < min(len(results), len(batch)); i++ {
			response.Results = append(response.Results, s.wrap(results[i]))
		}
		if err == nil {
			continue
		}
		fault := pgtext.QueryFault(err)
		if err := errors.Join(err, s.keeper.Rollback(ctx)); fault == nil {
			return nil, err
		}
		switch {
		case fault.Routine == "RevalidateCachedQuery" && !forgotten: // DDL has changed a prepared query's columns.
			if forgotten = true; s.keeper.Forget(ctx) != nil {
				return nil, err
			}
		case len(results) < len(prelude):
			unavailable = cmp.Or(unavailable, describe(fault))
		default:
			response.Results = append(response.Results, &twinv1.QueryResult{Error: describe(fault)})
		}
	}
	return response, nil
}

func (s *slot) readOnly() []pgtext.Statement {
	return append([]pgtext.Statement{pgtext.SQL("begin read only")}, s.inTimeZone()...)
}

func (s *slot) queries(given []*twinv1.Statement) []pgtext.Statement {
	statements := make([]pgtext.Statement, len(given))
	for i, query := range given {
		statements[i] = s.statement(query)
		statements[i].MaxBytes = maxQueryBytes
	}
	return statements
}

// inspectTogether reads the diff and answers the queries in one round trip. It returns nil if a query
// fails or the journal is too large, which take more.
func (s *slot) inspectTogether(ctx context.Context, queries []*twinv1.Statement) (*twinv1.LeaseResponse, error) {
	before := slices.Concat(journal.Loading(0), s.readOnly())
	results, err := s.keeper.Run(ctx, slices.Concat(before, s.queries(queries), []pgtext.Statement{pgtext.SQL("rollback")})...)
	if pgtext.QueryFault(err) != nil {
		return nil, s.keeper.Rollback(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.keeper.Rollback(ctx))
	}
	if s.seen, err = journal.Loaded(results); errors.Is(err, journal.ErrTooLarge) {
		return nil, nil
	}
	response := &twinv1.LeaseResponse{}
	if err == nil {
		response.Diff, err = s.tables.Diff(journal.After(s.seen, s.start))
	}
	for _, result := range results[len(before) : len(results)-1] {
		response.Results = append(response.Results, s.wrap(result))
	}
	return response, err
}

// setupDiff says how the setup has left the seed's rows.
func (s *slot) setupDiff(ctx context.Context) (*twinv1.LeaseResponse, error) {
	entries, err := journal.Load(ctx, s.keeper, 0)
	if err != nil {
		return nil, err
	}
	diff, err := s.tables.Diff(slices.DeleteFunc(entries, func(e journal.Entry) bool { return e.ID > s.start }))
	return &twinv1.LeaseResponse{Diff: diff}, err
}

// holdersEntries reads the setup's entries too if they are few enough, which saves the reset a read.
func (s *slot) holdersEntries(ctx context.Context) (entries []journal.Entry, err error) {
	if s.seen, err = journal.Load(ctx, s.keeper, 0); errors.Is(err, journal.ErrTooLarge) && s.start > 0 {
		return journal.Load(ctx, s.keeper, s.start)
	}
	return journal.After(s.seen, s.start), err
}

func (s *slot) wrap(result pgtext.Result) *twinv1.QueryResult {
	if result.Cut {
		return &twinv1.QueryResult{
			Error: fmt.Sprintf("it returned %d rows, more than the limit of %d MiB", result.Count, maxQueryBytes>>20),
		}
	}
	if s.timeZone != "" {
		spellInUTC(result)
	}
	wrapped := &twinv1.QueryResult{}
	for _, field := range result.Fields {
		wrapped.Fields = append(wrapped.Fields, &twinv1.Field{
			Name: field.Name, Table: s.tables.Name(field.TableOID), ColumnNumber: int32(field.TableAttributeNumber),
		})
	}
	for _, row := range result.Rows {
		wrapped.Rows = append(wrapped.Rows, pgtext.ToRow(row))
	}
	return wrapped
}
