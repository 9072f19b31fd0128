package loader

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/loader/rows"
	"github.com/shipyard-dev/shipyard/services/twinpool/internal/loader/source"
)

const chunkBytes = 4 << 20

var copyEscaper = strings.NewReplacer(`\`, `\\`, "\t", `\t`, "\n", `\n`, "\r", `\r`)

// A chunk is consecutive rows that leave the same columns to their defaults: one COPY.
type chunk struct {
	given []bool
	data  bytes.Buffer
	lines []int
}

func (l *loader) copyRows(ctx context.Context, s seed) error {
	c := &chunk{given: make([]bool, len(s.Columns))}
	// caughtUp says that a column's sequence is known to be past its values.
	caughtUp := make([]bool, len(s.Columns))
	flush := func() error {
		if len(c.lines) == 0 {
			return nil
		}
		for i, column := range s.Columns {
			if !c.given[i] && !caughtUp[i] && column.GetSequence() != "" {
				if err := l.exec(ctx, call("advance_sequence", column.GetSequence(), s.table.GetSqlName(), column.GetName())); err != nil {
					return err
				}
			}
			caughtUp[i] = !c.given[i]
		}
		return l.copyChunk(ctx, s, c)
	}
	err := s.Each(func(line int, cells []rows.Cell) error {
		sameColumns := slices.EqualFunc(
			cells,
			c.given,
			func(cell rows.Cell, given bool) bool { return given == (cell.State != rows.Default) },
		)
		if !sameColumns || c.data.Len() >= chunkBytes {
			if err := flush(); err != nil {
				return err
			}
		}
		c.add(line, cells)
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}

func (c *chunk) add(line int, cells []rows.Cell) {
	separator := ""
	for i, cell := range cells {
		if c.given[i] = cell.State != rows.Default; !c.given[i] {
			continue
		}
		c.data.WriteString(separator)
		if separator = "\t"; cell.State == rows.Null {
			c.data.WriteString(`\N`)
		} else {
			c.data.WriteString(copyEscaper.Replace(cell.Text))
		}
	}
	c.data.WriteByte('\n')
	c.lines = append(c.lines, line)
}

// copyChunk sends the chunk and empties it.
func (l *loader) copyChunk(ctx context.Context, s seed, c *chunk) error {
	lines := c.lines
	c.lines = nil
	defer c.data.Reset()
	var columns []string
	for i, column := range s.Columns {
		if c.given[i] {
			columns = append(columns, pgtext.Ident(column.GetName()))
		}
	}
	if len(columns) == 0 {
		return l.exec(ctx, fmt.Sprintf("insert into %s select from generate_series(1, %d)", s.table.GetSqlName(), len(lines)))
	}
	_, err := l.Owner.PgConn().
		CopyFrom(ctx, io.TeeReader(&c.data, l.clock), "copy "+s.table.GetSqlName()+" ("+strings.Join(columns, ", ")+") from stdin")
	row, column := source.CopyPosition(err)
	if row == 0 || row > len(lines) {
		return err
	}
	err = source.FromServer(lines[row-1], err)
	if failure, ok := errors.AsType[*Failure](err); ok && column != "" {
		failure.Message = fmt.Sprintf("column %q: %s", column, failure.Message)
	}
	return err
}
