package pgtext

import (
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
)

var elementEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// ArrayLiteral spells an array. An element is a string, a nested []any, or nil for NULL.
func ArrayLiteral[T any](elements []T) string {
	var b strings.Builder
	b.WriteByte('{')
	for i, element := range elements {
		if i > 0 {
			b.WriteByte(',')
		}
		switch element := any(element).(type) {
		case string:
			b.WriteByte('"')
			b.WriteString(elementEscaper.Replace(element))
			b.WriteByte('"')
		case []any:
			b.WriteString(ArrayLiteral(element))
		default:
			b.WriteString("NULL")
		}
	}
	b.WriteByte('}')
	return b.String()
}

// ParseArray gives the elements of an array of any depth, without its NULLs. It is nil for anything else.
func ParseArray(literal string) (texts []string) {
	var array pgtype.Array[*string]
	_ = pgtype.NewMap().Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, []byte(literal), &array)
	for _, element := range array.Elements {
		if element != nil {
			texts = append(texts, *element)
		}
	}
	return texts
}

// ParseRecord splits a row's text form into its values. A nil value is NULL.
func ParseRecord(record []byte) ([][]byte, error) {
	var values [][]byte
	scanner := pgtype.NewCompositeTextScanner(nil, record)
	for scanner.Next() {
		values = append(values, scanner.Bytes())
	}
	return values, scanner.Err()
}

// Ident quotes a name for SQL.
func Ident(parts ...string) string { return pgx.Identifier(parts).Sanitize() }
