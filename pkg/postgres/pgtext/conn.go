// Package pgtext talks to Postgres in its text format, so that no value passes through a Go type
// that could round it, and sends many statements in one round trip.
package pgtext

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/shipyard-dev/shipyard/pkg/infra/loopback"
)

// mostPrepared bounds a connection's memory, and the cost of clearing its session. A full one starts afresh.
const mostPrepared = 400

// A Statement is SQL with $n arguments. A nil argument is NULL.
type Statement struct {
	SQL  string
	Args [][]byte
	// MaxBytes, if set, stops keeping rows once their values add up to more than it.
	MaxBytes int
	// MayWait marks a statement that may take all of the time limit, as a tool's own may.
	MayWait bool
}

// SQL builds a statement whose arguments are not NULL.
func SQL(sql string, args ...string) Statement {
	s := Statement{SQL: sql, Args: make([][]byte, len(args))}
	for i, arg := range args {
		s.Args[i] = []byte(arg)
	}
	return s
}

// A Result holds the rows of one statement. A nil value is NULL.
type Result struct {
	Fields []pgconn.FieldDescription
	Rows   [][][]byte
	// Count is the number of rows returned or written, kept or not.
	Count int64
	// Cut says that MaxBytes left rows out.
	Cut bool
}

// A Conn is one session that remembers its prepared statements. It is for one goroutine at a time.
type Conn struct {
	pg       *pgconn.PgConn
	prepared map[string]*pgconn.StatementDescription
	// OnNotice, if set, is given the messages that the server sends beside its results.
	OnNotice func(message string)
	// clearOnCommit makes Run clear the session in the round trip that ends with a Commit.
	clearOnCommit bool
	cleared       bool
	// pooled means that the next transaction may reach another session, so no statement is given a name.
	pooled bool
	// settings is run in each transaction that Begin opens.
	settings Statement
	// statementLimit, if set, is the time after which the server should have ended a statement.
	statementLimit time.Duration
}

// Connect opens a session with exactly the given settings, whatever the PG* variables say.
func Connect(ctx context.Context, url string, settings map[string]string) (*Conn, error) {
	cfg, err := pgconn.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	return connect(ctx, cfg, settings)
}

func connect(ctx context.Context, cfg *pgconn.Config, settings map[string]string) (_ *Conn, err error) {
	cfg.RuntimeParams, cfg.DialFunc = settings, loopback.Redirect(cfg.DialFunc)
	c := &Conn{prepared: map[string]*pgconn.StatementDescription{}}
	cfg.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
		if c.OnNotice != nil {
			c.OnNotice(notice.Message)
		}
	}
	if c.pg, err = pgconn.ConnectConfig(ctx, cfg); err != nil {
		return nil, err
	}
	return c, nil
}

// Close ends the session.
func (c *Conn) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	c.expectAnswer(nil) // The last deadline may have passed.
	_ = c.pg.Close(ctx) // The socket is closed either way.
}

// Closed reports whether the session has ended or failed.
func (c *Conn) Closed() bool { return c.pg.IsClosed() }

// InTransaction reports whether a transaction is open, failed or not.
func (c *Conn) InTransaction() bool { return c.pg.TxStatus() != 'I' }

// Script runs statements that have no arguments and are not worth preparing.
func (c *Conn) Script(ctx context.Context, sql string) error {
	c.cleared = false
	c.expectAnswer(nil)
	return c.closeIfSilent(ctx, c.pg.Exec(ctx, sql).Close())
}

// expectAnswer limits the next round trip, since a server that has vanished ends no statement.
func (c *Conn) expectAnswer(statements []Statement) {
	if c.statementLimit == 0 {
		return
	}
	var waits time.Duration
	for _, s := range statements {
		if s.MayWait {
			waits++
		}
	}
	// If this fails the socket is closed, and the round trip says so.
	_ = c.pg.Conn().SetDeadline(time.Now().Add(max(waits, 1)*c.statementLimit + c.statementLimit/6))
}

// ErrSilent means that the connection was given up, because no answer came in time.
var ErrSilent = errors.New("the database did not answer in time")

func (c *Conn) closeIfSilent(ctx context.Context, err error) error {
	if !errors.Is(err, os.ErrDeadlineExceeded) || ctx.Err() != nil {
		return err
	}
	c.Close()
	return ErrSilent
}

// Rollback ends the open transaction, if there is one.
func (c *Conn) Rollback(ctx context.Context) error {
	if !c.InTransaction() {
		return nil
	}
	return c.Script(ctx, "rollback")
}

// Describe returns the types of a statement's arguments and columns without running it.
func (c *Conn) Describe(ctx context.Context, sql string) (*pgconn.StatementDescription, error) {
	if description, ok := c.prepared[sql]; ok {
		return description, nil
	}
	c.expectAnswer(nil)
	description, err := c.pg.Prepare(ctx, "", sql, nil)
	return description, c.closeIfSilent(ctx, err)
}

// Forget drops every prepared statement, which DDL may have made unusable.
func (c *Conn) Forget(ctx context.Context) error {
	if c.pooled {
		return nil
	}
	err := c.Script(ctx, "deallocate all")
	if err == nil {
		clear(c.prepared)
	}
	return err
}

// Run sends the statements together. Outside a transaction they form one. On an error, the
// results are those of the statements before the one that failed.
func (c *Conn) Run(ctx context.Context, statements ...Statement) ([]Result, error) {
	n := len(statements)
	if c.cleared = false; !c.clearOnCommit || n == 0 || statements[n-1].SQL != Commit.SQL {
		return c.run(ctx, statements)
	}
	results, err := c.run(ctx, slices.Concat(statements, clearingAfter(statements)))
	if len(results) < n {
		return results, err
	}
	// The commit stands, whatever became of the rest.
	c.cleared = err == nil && !preparedBySQL(results)
	return results[:n], nil
}

// Look runs a statement that leaves nothing in the session, so a cleared one stays cleared.
func (c *Conn) Look(ctx context.Context, statement Statement) ([]Result, error) {
	return c.run(ctx, []Statement{statement})
}

func (c *Conn) run(ctx context.Context, statements []Statement) ([]Result, error) {
	if len(c.prepared) >= mostPrepared && !c.InTransaction() {
		if err := c.Forget(ctx); err != nil {
			return nil, err
		}
	}
	c.expectAnswer(statements)
	pipeline := c.pg.StartPipeline(ctx)
	fresh := map[string]string{}
	for _, s := range statements {
		name := fresh[s.SQL]
		if description, ok := c.prepared[s.SQL]; ok && keepsItsColumns(s.SQL) {
			pipeline.SendQueryStatement(description, s.Args, nil, nil)
			continue
		} else if ok {
			name = description.Name
		} else if name == "" && !c.pooled && len(c.prepared)+len(fresh) < mostPrepared {
			name = nameOf(s.SQL)
			fresh[s.SQL] = name
			pipeline.SendPrepare(name, s.SQL, nil)
		}
		if name == "" {
			pipeline.SendQueryParams(s.SQL, s.Args, nil, nil, nil)
		} else {
			pipeline.SendQueryPrepared(name, s.Args, nil, nil)
		}
	}
	results := make([]Result, 0, len(statements))
	err := pipeline.Sync()
	for err == nil && len(results) < len(statements) {
		s := statements[len(results)]
		var next any
		next, err = pipeline.GetResults()
		switch next := next.(type) {
		case *pgconn.StatementDescription:
			if err == nil {
				next.Name = fresh[s.SQL]
				c.prepared[s.SQL] = next
			}
		case *pgconn.ResultReader:
			var result Result
			if result, err = read(next, s.MaxBytes); err == nil {
				results = append(results, result)
			}
		default:
			if err == nil {
				err = errors.New("the database sent too few results")
			}
		}
	}
	// A deferred constraint fails at the implicit commit, after the last result.
	if closeErr := pipeline.Close(); err == nil {
		err = closeErr
	}
	return results, c.closeIfSilent(ctx, err)
}

// nameOf names a statement by its text, so that in no session can the name stand for other SQL.
func nameOf(sql string) string {
	digest := sha256.Sum256([]byte(sql))
	return "shipyard_" + hex.EncodeToString(digest[:16])
}

// keepsItsColumns means that Postgres fails a prepared statement rather than change its columns, so they need
// not be described again. It does not do that for a FETCH.
func keepsItsColumns(sql string) bool {
	return strings.EqualFold(sql[:min(len(sql), len("select "))], "select ")
}

func read(reader *pgconn.ResultReader, maxBytes int) (Result, error) {
	result := Result{Fields: slices.Clone(reader.FieldDescriptions())}
	size, returned := 0, int64(0)
	for reader.NextRow() {
		returned++
		if maxBytes > 0 && size > maxBytes {
			result.Cut = true
			continue
		}
		row := make([][]byte, len(reader.Values()))
		length := 0
		for _, value := range reader.Values() {
			length += len(value)
		}
		all := make([]byte, length)
		for i, value := range reader.Values() {
			if value != nil {
				n := copy(all, value)
				row[i], all = all[:n:n], all[n:]
			}
		}
		size += length + len(row)
		result.Rows = append(result.Rows, row)
	}
	tag, err := reader.Close()
	result.Count = max(returned, tag.RowsAffected())
	return result, err
}

// DiskFault reports whether the server's disk was full or failed, which passes as an outage does.
func DiskFault(err error) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (pgErr.Code == "53100" || pgErr.Code == "58030")
}

// QueryFault returns the error if the statement itself caused it, and nil if the connection or
// the server did.
func QueryFault(err error) *pgconn.PgError {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || pgErr.SeverityUnlocalized != "ERROR" || len(pgErr.Code) != 5 {
		return nil
	}
	switch pgErr.Code[:2] {
	case "08", "53", "57", "58", "F0", "XX":
		return nil
	}
	return pgErr
}
