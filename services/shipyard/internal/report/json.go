package report

import (
	"bytes"
	"encoding/json"
	"io"
)

// WriteJSON writes one indented value.
func WriteJSON(out io.Writer, value any) error {
	// The encoder's own indenting grows its buffer in small steps, which takes longer than encoding a large report.
	var compact, indented bytes.Buffer
	encoder := json.NewEncoder(&compact)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	if err := json.Indent(&indented, compact.Bytes(), "", "  "); err != nil {
		return err
	}
	_, err := indented.WriteTo(out)
	return err
}
