package script

import "encoding/json"

// A parent and its child take turns to write one JSON value. The parent gives an order. The child
// reports each query and fetch, which the parent answers, and then how the script ended.

type order struct {
	// Program numbers the child's scripts. Source comes only with a number that is new.
	Program   int
	Source    string          `json:",omitzero"`
	CheckOnly bool            `json:",omitzero"`
	Globals   json.RawMessage `json:",omitempty"`
	Fetch     bool            `json:",omitzero"`
	// ClockOffset is in nanoseconds.
	ClockOffset int64 `json:",omitzero"`
}

type report struct {
	Query  *Query   `json:",omitzero"`
	Fetch  *Request `json:",omitzero"`
	Result string   `json:",omitzero"`
	Thrown *Thrown  `json:",omitzero"`
	Fault  *Fault   `json:",omitzero"`
	// Spent means that the child has grown, and that the next script should not pay for it.
	Spent bool `json:",omitzero"`
}

type answer struct {
	Rows     Rows     `json:",omitzero"`
	Response Response `json:",omitzero"`
	Thrown   *Thrown  `json:",omitzero"`
	Stop     bool     `json:",omitzero"`
}
