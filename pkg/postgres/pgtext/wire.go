package pgtext

import "github.com/shipyard-dev/shipyard/pkg/pb/twinv1"

// ToRow wraps values for the twin pool's API.
func ToRow(values [][]byte) *twinv1.Row {
	row := &twinv1.Row{Cells: make([]*twinv1.Cell, len(values))}
	for i, value := range values {
		row.Cells[i] = &twinv1.Cell{}
		if value != nil {
			row.Cells[i].Text = new(string(value))
		}
	}
	return row
}

// FromStatement unwraps a statement of the twin pool's API.
func FromStatement(s *twinv1.Statement) Statement {
	statement := Statement{SQL: s.GetSql(), Args: make([][]byte, len(s.GetArgs()))}
	for i, arg := range s.GetArgs() {
		if arg.Text != nil {
			statement.Args[i] = []byte(arg.GetText())
		}
	}
	return statement
}
