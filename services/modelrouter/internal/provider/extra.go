package provider

import (
	"bytes"
	"encoding/json"
)

// merge adds the fields of one JSON object to another, and goes into the objects that both have.
// Every value keeps its bytes.
func merge(base, extra json.RawMessage) (json.RawMessage, error) {
	if !bytes.HasPrefix(base, []byte("{")) || !bytes.HasPrefix(extra, []byte("{")) {
		return extra, nil
	}
	var fields, added map[string]json.RawMessage
	if err := json.Unmarshal(base, &fields); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(extra, &added); err != nil {
		return nil, err
	}
	for name, value := range added {
		var err error
		if fields[name], err = merge(fields[name], value); err != nil {
			return nil, err
		}
	}
	return json.Marshal(fields)
}
