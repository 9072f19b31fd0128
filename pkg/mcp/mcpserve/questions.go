package mcpserve

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf16"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

const (
	// QuestionLife is how long a person has to answer.
	QuestionLife = 10 * time.Minute
	confirmField = "confirm"
)

// The ways in which a question ends short of a yes.
var (
	ErrCannotAsk = errors.New(
		"nothing was changed: a person has to confirm this, and this client cannot ask one (it has no form elicitation)",
	)
	ErrDeclined = errors.New("nothing was changed: the person did not confirm; do not ask again unless they want you to")
	ErrExpired  = errors.New("nothing was changed: the question has expired; call again")
	errSpent    = errors.New("nothing was changed: the question has been answered already")
)

// ErrForged is for a handler to return as it is: the protocol wants an error for it, and not a result.
var ErrForged error = &jsonrpc.Error{
	Code:    jsonrpc.CodeInvalidParams,
	Message: "nothing was changed: the requestState was not issued for this token, tool and arguments; call again without it",
}

// A Question is a message, and the label of the box that means yes. Spell its values with Shown.
type Question struct{ Message, Label string }

// The box must be ticked, so a client that accepts every form with its defaults confirms nothing.
func (q Question) form() *mcp.ElicitParams {
	box := map[string]any{"type": "boolean", "title": q.Label, "default": false}
	return &mcp.ElicitParams{
		Mode:            "form",
		Message:         q.Message,
		RequestedSchema: map[string]any{"type": "object", "properties": map[string]any{confirmField: box}},
	}
}

func verdict(response mcp.InputResponse) error {
	if answer, _ := response.(*mcp.ElicitResult); answer == nil || answer.Action != "accept" ||
		answer.Content[confirmField] != true {
		return ErrDeclined
	}
	return nil
}

func canAsk(request *mcp.CallToolRequest) bool {
	can := request.ClientCapabilities()
	return can != nil && can.Elicitation != nil && (can.Elicitation.Form != nil || can.Elicitation.URL == nil)
}

// A ticket is what a requestState holds.
type ticket[T any] struct {
	ID      string
	Expires time.Time
	Note    T
}

// Questions signs the state of calls that end with a question, which carries a note of type T to the
// answer. Its key ends with the process, and so may its memory of those that are spent.
type Questions[T any] struct {
	key   []byte
	spent sync.Map
}

// NewQuestions makes a key.
func NewQuestions[T any]() *Questions[T] { return &Questions[T]{key: []byte(rand.Text())} }

// Ask returns the result that puts a question. The client calls again with the answer; for a 2025
// client the SDK asks within the session and calls again itself.
func (q *Questions[T]) Ask(request *mcp.CallToolRequest, asker string, note T, question Question) (*mcp.CallToolResult, error) {
	if !canAsk(request) {
		return nil, ErrCannotAsk
	}
	return q.put(request, asker, note, question), nil
}

func (q *Questions[T]) put(request *mcp.CallToolRequest, asker string, note T, question Question) *mcp.CallToolResult {
	return &mcp.CallToolResult{
		RequestState:  q.issue(note, binding(request, asker)),
		InputRequests: mcp.InputRequestMap{confirmField: question.form()},
	}
}

// Confirmed spends the request's state, whatever the answer, and returns its note if the person said yes.
func (q *Questions[T]) Confirmed(request *mcp.CallToolRequest, asker string) (T, error) {
	note, err := q.redeem(request.Params.RequestState, binding(request, asker))
	if err == nil {
		err = verdict(request.Params.InputResponses[confirmField])
	}
	return note, err
}

func (q *Questions[T]) sign(payload, binding string) string {
	mac := hmac.New(sha256.New, q.key)
	mac.Write([]byte(payload + "." + binding))
	return payload + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (q *Questions[T]) issue(note T, binding string) string {
	t := ticket[T]{rand.Text(), time.Now().Add(QuestionLife), note}
	return q.sign(base64.RawURLEncoding.EncodeToString([]byte(exact.String(t))), binding)
}

func (q *Questions[T]) redeem(state, binding string) (note T, err error) {
	var t ticket[T]
	payload, _, _ := strings.Cut(state, ".")
	decoded, err := base64.RawURLEncoding.DecodeString(payload)
	if err != nil || !hmac.Equal([]byte(state), []byte(q.sign(payload, binding))) || json.Unmarshal(decoded, &t) != nil {
		return note, ErrForged
	}
	if !time.Now().Before(t.Expires) {
		return note, ErrExpired
	}
	if _, spent := q.spent.LoadOrStore(t.ID, true); spent {
		return note, errSpent
	}
	time.AfterFunc(QuestionLife, func() { q.spent.Delete(t.ID) })
	return t.Note, nil
}

func binding(request *mcp.CallToolRequest, asker string) string {
	return exact.String([]string{asker, request.Params.Name, exact.Canonical(exact.Object(string(Arguments(request))))})
}

// Arguments are a call's, or an empty object.
func Arguments(request *mcp.CallToolRequest) json.RawMessage {
	if raw := request.Params.Arguments; len(raw) > 0 && string(raw) != "null" {
		return raw
	}
	return json.RawMessage("{}")
}

// Shown spells a value for a question: as JSON on one line, in a code span that it cannot leave, with
// nothing invisible in it. So it reads the same as plain text, Markdown or HTML.
func Shown(value any) string {
	var b strings.Builder
	for _, r := range exact.String(value) {
		if unicode.IsPrint(r) && !strings.ContainsRune("`<&", r) &&
			!unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return "`" + b.String() + "`"
}
