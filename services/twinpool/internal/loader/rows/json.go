package rows

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/shipyard-dev/shipyard/services/twinpool/internal/loader/source"
)

// MaxDepth limits the nesting of one JSON value.
const MaxDepth = 200

// A jsonReader is a decoder that knows which line it is on.
type jsonReader struct {
	*json.Decoder
	r io.Reader
	// unread holds what the decoder has taken from offset on, which is on line.
	unread bytes.Buffer
	offset int64
	line   int
}

func (j *jsonReader) Read(p []byte) (int, error) {
	if j.unread.Len() > source.MaxItemBytes {
		return 0, tooLong(j.line)
	}
	n, err := j.r.Read(p)
	j.unread.Write(p[:n])
	return n, err
}

// here returns the line that the decoder has come to.
func (j *jsonReader) here() int {
	j.line += bytes.Count(j.unread.Next(int(j.InputOffset()-j.offset)), []byte("\n"))
	j.offset = j.InputOffset()
	return j.line
}

// readJSON takes an array of objects, or objects one after another.
func (r *reader) readJSON(text io.Reader, yield func(int, []field) error) error {
	j := &jsonReader{r: text, line: 1}
	j.Decoder = json.NewDecoder(j)
	j.UseNumber()
	fields := make([]field, len(r.Columns))
	for inArray := false; ; {
		token, err := j.Token()
		switch {
		case errors.Is(err, io.EOF) && j.InputOffset() == 0 && !strings.EqualFold(path.Ext(r.Path), ".jsonl"):
			return source.Failf(0, "the file is empty; for a table without rows, write [] or remove the file")
		case errors.Is(err, io.EOF) && !inArray:
			return nil
		case err != nil:
			return j.explain(err)
		case token == json.Delim('[') && !inArray, token == json.Delim(']'):
			inArray = !inArray
		case token == json.Delim('{'):
			line := j.here()
			if err := r.readObject(j, fields); err != nil {
				return j.explain(err)
			}
			if err := yield(line, fields); err != nil {
				return err
			}
		default:
			return source.Failf(j.here(), `a row must be an object, as in [{"id": 1}, {"id": 2}]`)
		}
	}
}

func (r *reader) readObject(j *jsonReader, fields []field) error {
	clear(fields)
	var value json.RawMessage
	for size := 0; j.More(); {
		key, err := j.Token()
		if err != nil {
			return err
		}
		name, _ := key.(string)
		line := j.here()
		i, err := r.column(line, name)
		if err != nil {
			return err
		}
		if fields[i].form != missing {
			return source.Failf(line, "column %q appears twice in one row", r.Columns[i].GetName())
		}
		if err := j.Decode(&value); err != nil {
			return err
		}
		if size += len(value); size > source.MaxItemBytes {
			return tooLong(line)
		}
		if tooDeep(value) {
			return deepFailure(line)
		}
		if err := checkText(line, value); err != nil {
			return err
		}
		fields[i] = field{form: jsonValue, text: string(value)}
	}
	_, err := j.Token()
	return err
}

func (j *jsonReader) explain(err error) error {
	syntax, isSyntax := errors.AsType[*json.SyntaxError](err)
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return source.Failf(j.here(), "the JSON ends early; was the file cut off?")
	case !isSyntax:
		return err
	}
	line := j.here()
	if tooDeep(j.unread.Bytes()) {
		return deepFailure(line)
	}
	return source.Failf(line, "this is not JSON: %v", syntax)
}

func deepFailure(line int) error {
	return source.Failf(line, "a value is nested deeper than the limit of %d levels", MaxDepth)
}

func tooDeep(value []byte) bool {
	depth, inString := 0, false
	for i := 0; i < len(value) && depth <= MaxDepth; i++ {
		switch c := value[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '[', c == '{':
			depth++
		case c == ']', c == '}':
			depth--
		}
	}
	return depth > MaxDepth
}
