package loader

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/pkg/postgres/sqltext"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/loader/source"
)

const batchBytes = 256 << 10

var blockLine = lazy.Regexp(`inline_code_block line (\d+)`)

// A run plays one SQL file. As in psql, statements commit one by one unless the file says
// otherwise, with two exceptions that the run opens a transaction of its own for.
type run struct {
	*loader
	script   *source.Script
	inFolder bool

	queue      []sqltext.Statement
	queueBytes int

	own      ownTransaction
	openedAt int
}

type ownTransaction int

const (
	notOwn ownTransaction = iota
	// forWrites spans consecutive INSERTs, UPDATEs and DELETEs.
	forWrites
	// forMigration starts at a statement that counts on its tool's transaction, such as SET LOCAL.
	forMigration
)

func (l *loader) runScript(ctx context.Context, file File) error {
	text, done, err := file.text()
	if err != nil {
		return err
	}
	defer done()
	r := &run{loader: l, script: source.NewScript(text), inFolder: file.InFolder}
	for {
		statement, err := r.script.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return err
		}
		if statement.SQL, err = l.followClock(statement.SQL, statement.Line); err != nil {
			return err
		}
		if err := r.play(ctx, statement); err != nil {
			return err
		}
	}
	if err := r.flush(ctx); err != nil {
		return err
	}
	if err := r.commitOwn(ctx); err != nil {
		return err
	}
	if r.inTransaction() {
		return source.Failf(r.openedAt, "this transaction is never committed; was the file cut off?")
	}
	return nil
}

func (r *run) play(ctx context.Context, statement sqltext.Statement) error {
	if first := sqltext.Scan(statement.SQL, 0); slices.ContainsFunc([]string{"insert", "update", "delete"}, first.Is) {
		r.queue = append(r.queue, statement)
		if r.queueBytes += len(statement.SQL); r.queueBytes < batchBytes {
			return nil
		}
		return r.flush(ctx)
	}
	if err := r.flush(ctx); err != nil {
		return err
	}
	s := parse(statement.SQL)
	r.clock.statement(s)
	if r.own == forWrites || refusesTransaction(s) {
		if err := r.commitOwn(ctx); err != nil {
			return err
		}
	}
	if !r.inTransaction() {
		r.openedAt, r.own = statement.Line, notOwn
	}
	if r.inFolder && needsTransaction(s) {
		if err := r.beginOwn(ctx, forMigration, statement.Line); err != nil {
			return err
		}
	}
	switch {
	case s.starts("copy") && (s.find(0, "from stdin") >= 0 || s.find(0, "from stdout") >= 0):
		return r.copy(ctx, statement)
	case s.starts("do"):
		return r.locate(statement, r.runBlock(ctx, s))
	}
	return r.locate(statement, r.runStep(ctx, r.translate(s)))
}

func (l *loader) runStep(ctx context.Context, step step) error {
	if err := l.roles.ensure(ctx, step.roles); err != nil {
		return err
	}
	if step.effect != nil {
		return step.effect(ctx)
	}
	if step.sql == "" {
		return nil
	}
	return l.exec(ctx, step.sql)
}

func needsTransaction(s *statement) bool {
	return s.starts("set local", "set constraints", "lock", "savepoint", "declare") ||
		s.starts("create") && s.find(0, "on commit") >= 0
}

func refusesTransaction(s *statement) bool {
	return s.starts("vacuum", "begin", "start transaction") || s.find(0, "concurrently") >= 0
}

func (l *loader) inTransaction() bool { return l.Owner.PgConn().TxStatus() != 'I' }

func (r *run) beginOwn(ctx context.Context, why ownTransaction, line int) error {
	if r.inTransaction() {
		return nil
	}
	r.own, r.openedAt = why, line
	return r.exec(ctx, "begin")
}

func (r *run) commitOwn(ctx context.Context) error {
	if r.own == notOwn {
		return nil
	}
	r.own = notOwn
	return source.FromServer(r.openedAt, r.exec(ctx, "commit"))
}

// flush sends the queued writes in one round trip.
func (r *run) flush(ctx context.Context) error {
	if len(r.queue) == 0 {
		return nil
	}
	queue := r.queue
	r.queue, r.queueBytes = r.queue[:0], 0
	if err := r.beginOwn(ctx, forWrites, queue[0].Line); err != nil {
		return err
	}
	var batch pgconn.Batch
	for _, statement := range queue {
		batch.ExecParams(statement.SQL, nil, nil, nil, nil)
	}
	results := r.Owner.PgConn().ExecBatch(ctx, &batch)
	succeeded := 0
	for results.NextResult() {
		if tag, err := results.ResultReader().Close(); err == nil {
			if tag.RowsAffected() > 0 {
				r.clock.ran(queue[succeeded].SQL)
			}
			succeeded++
		}
	}
	return r.locate(queue[min(succeeded, len(queue)-1)], results.Close())
}

func (r *run) copy(ctx context.Context, statement sqltext.Statement) error {
	data, err := r.script.CopyData()
	if err != nil {
		return err
	}
	_, err = r.Owner.PgConn().CopyFrom(ctx, io.TeeReader(data, r.clock), statement.SQL)
	if data.Err != nil {
		return data.Err
	}
	if row, _ := source.CopyPosition(err); row > 0 {
		return source.FromServer(data.Line+row-1, err)
	}
	return r.locate(statement, err)
}

func (l *loader) locate(statement sqltext.Statement, err error) error {
	return l.advise(atLine(statement, err), err, statement.SQL)
}

// atLine gives an error the line inside the statement that the server points at.
func atLine(statement sqltext.Statement, err error) error {
	if failure, ok := errors.AsType[*Failure](err); ok {
		failure.Line = statement.Line
	}
	fault := pgtext.QueryFault(err)
	if fault == nil {
		return err
	}
	lines := 0
	if match := blockLine().FindStringSubmatch(fault.Where); match != nil {
		lines, _ = strconv.Atoi(match[1])
		lines--
	} else if fault.Position > 0 {
		left := fault.Position // It counts characters, from 1.
		for _, c := range statement.SQL {
			if left--; left <= 0 {
				break
			}
			if c == '\n' {
				lines++
			}
		}
	}
	return source.FromServer(statement.Line+min(lines, strings.Count(statement.SQL, "\n")), err)
}
