// Package pgjson converts between JSON values and Postgres's text format, exactly.
package pgjson

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/postgres/pgtext"
)

// Argument spells a value for a parameter. A list is an array unless the parameter is JSON.
func Argument(value any, isJSON bool) []byte {
	if value == nil {
		return nil
	}
	if isJSON {
		return []byte(exact.String(value))
	}
	if list, ok := value.([]any); ok {
		return []byte(pgtext.ArrayLiteral(exact.Map(elements(list), func(leaf any) any {
			if leaf == nil {
				return nil
			}
			return scalar(leaf)
		}).([]any)))
	}
	return []byte(scalar(value))
}

// elements turns the objects in a list into text, which is how an array of json holds them.
func elements(list []any) []any {
	list = slices.Clone(list)
	for i, item := range list {
		switch item := item.(type) {
		case map[string]any:
			list[i] = exact.String(item)
		case []any:
			list[i] = elements(item)
		}
	}
	return list
}

func scalar(value any) string {
	// JSON Schema counts 5.0 and 1e2 as integers, and Postgres does not.
	if number, ok := value.(json.Number); ok {
		if d, ok := exact.Number(string(number)); ok && (d.IsInteger() || strings.ContainsAny(string(number), "eE")) {
			return d.String()
		}
	}
	return exact.Text(value)
}

// IsJSON reports whether a type is json or jsonb.
func IsJSON(oid uint32) bool { return oid == pgtype.JSONOID || oid == pgtype.JSONBOID }

// An Encoder writes rows as JSON: numbers exact, times in RFC 3339, arrays as lists, json as itself
// and anything else as a string.
type Encoder struct {
	// Conn looks up the types of arrays.
	Conn *pgtext.Conn
	// NumericAsText suits JavaScript, which would round a numeric or a large bigint.
	NumericAsText bool
}

// Rows returns an array with an object for each row.
func (e Encoder) Rows(ctx context.Context, result pgtext.Result) (string, error) {
	keys := columnKeys(result.Fields)
	size := 2
	for _, row := range result.Rows {
		for c, value := range row {
			size += len(keys[c]) + len(value) + len(`:"",{}`)
		}
	}
	out := append(make([]byte, 0, size), '[')
	for r, row := range result.Rows {
		if r > 0 {
			out = append(out, ',')
		}
		out = append(out, '{')
		for c, value := range row {
			if c > 0 {
				out = append(out, ',')
			}
			text, err := e.Value(ctx, result.Fields[c].DataTypeOID, value)
			if err != nil {
				return "", err
			}
			out = append(append(append(out, keys[c]...), ':'), text...)
		}
		out = append(out, '}')
	}
	return string(append(out, ']')), nil
}

// columnKeys numbers repeated names, or one column would hide another.
func columnKeys(fields []pgconn.FieldDescription) []string {
	keys := make([]string, 0, len(fields))
	for _, field := range fields {
		key := exact.String(field.Name)
		for n := 2; slices.Contains(keys, key); n++ {
			key = exact.String(field.Name + "_" + strconv.Itoa(n))
		}
		keys = append(keys, key)
	}
	return keys
}

// Value returns the JSON of one value.
func (e Encoder) Value(ctx context.Context, oid uint32, value []byte) (string, error) {
	if value == nil {
		return "null", nil
	}
	text := string(value)
	switch oid {
	case pgtype.BoolOID:
		return strconv.FormatBool(text == "t"), nil
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID, pgtype.Float4OID, pgtype.Float8OID,
		pgtype.NumericOID:
		rounded := e.NumericAsText && (oid == pgtype.NumericOID || oid == pgtype.Int8OID && len(text) > 15)
		if !rounded && json.Valid(value) { // NaN and Infinity are not.
			return text, nil
		}
	case pgtype.JSONOID, pgtype.JSONBOID:
		return text, nil
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		text = rfc3339(text, oid == pgtype.TimestamptzOID)
	case pgtype.TextOID, pgtype.VarcharOID:
	default:
		if strings.HasSuffix(text, "}") {
			return e.array(ctx, oid, value)
		}
	}
	return exact.String(text), nil
}

func rfc3339(text string, zoned bool) string {
	text = strings.Replace(text, " ", "T", 1)
	if utc, ok := strings.CutSuffix(text, "+00"); ok && zoned {
		return utc + "Z"
	}
	if n := len(text); zoned && n > 3 && (text[n-3] == '+' || text[n-3] == '-') {
		return text + ":00"
	}
	return text
}

const elementType = `select coalesce(nullif(e.typbasetype, 0), e.oid) from pg_catalog.pg_type a
	join pg_catalog.pg_type e on e.oid = a.typelem where a.oid = $1 and a.typcategory = 'A' and e.typdelim = ','`

func (e Encoder) array(ctx context.Context, oid uint32, value []byte) (string, error) {
	results, err := e.Conn.Look(ctx, pgtext.SQL(elementType, strconv.FormatUint(uint64(oid), 10)))
	if err != nil {
		return "", err
	}
	if len(results[0].Rows) == 0 {
		return exact.String(string(value)), nil
	}
	element, _ := strconv.ParseUint(string(results[0].Rows[0][0]), 10, 32)
	var array pgtype.Array[*string]
	if err := pgtype.NewMap().Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, value, &array); err != nil {
		return "", err
	}
	items := make([]string, len(array.Elements))
	for i, item := range array.Elements {
		var raw []byte
		if item != nil {
			raw = []byte(*item)
		}
		if items[i], err = e.Value(ctx, uint32(element), raw); err != nil {
			return "", err
		}
	}
	for _, dimension := range slices.Backward(array.Dims) {
		var grouped []string
		for group := range slices.Chunk(items, max(1, int(dimension.Length))) {
			grouped = append(grouped, "["+strings.Join(group, ",")+"]")
		}
		items = grouped
	}
	if len(items) == 0 {
		return "[]", nil
	}
	return items[0], nil
}
