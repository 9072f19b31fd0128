package mcpgateway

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

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/pkg/exact"
)

const (
	questionLife = 10 * time.Minute
	confirmField = "confirm"
)

var (
	errCannotAsk = errors.New("nothing was changed: a person has to confirm this, and this client cannot ask one (it has no form elicitation); use the shipyard command")
	errDeclined  = errors.New("nothing was changed: the person did not confirm; do not ask again unless they want you to")
	errNotOurs   = errors.New("nothing was changed: the requestState was not issued for this token, tool and arguments; call again without it")
	errExpired   = errors.New("nothing was changed: the question has expired; call again")
	errSpent     = errors.New("nothing was changed: the question has been answered already")
)

// A question ends a call, which the client makes again with the person's answer. For a 2025 client the
// SDK asks within the session and makes the call again itself, so both revisions take this one path.
type question struct{ message, label, state string }

func (*question) Error() string { return "a person has to confirm this" }

// The box must be ticked, so a client that accepts every form with its defaults confirms nothing.
func (q *question) result() *mcp.CallToolResult {
	form := object{"type": "object", "properties": object{confirmField: object{"type": "boolean", "title": q.label, "default": false}}}
	return &mcp.CallToolResult{
		RequestState:  q.state,
		InputRequests: mcp.InputRequestMap{confirmField: &mcp.ElicitParams{Mode: "form", Message: q.message, RequestedSchema: form}},
	}
}

// A ticket is what a requestState holds.
type ticket struct {
	ID      string
	Expires time.Time
	// The versions that the person was shown, for a rollback.
	From, To int32
}

// questions signs tickets. Its key ends with the process, and so may its memory of those that are spent.
type questions struct {
	key   []byte
	spent sync.Map
}

func newQuestions() *questions { return &questions{key: []byte(rand.Text())} }

func (q *questions) sign(payload, binding string) string {
	mac := hmac.New(sha256.New, q.key)
	mac.Write([]byte(payload + "." + binding))
	return payload + "." + base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (q *questions) issue(t ticket, binding string) string {
	t.ID, t.Expires = rand.Text(), time.Now().Add(questionLife)
	return q.sign(base64.RawURLEncoding.EncodeToString([]byte(exact.String(t))), binding)
}

func (q *questions) redeem(state, binding string) (t ticket, err error) {
	payload, _, _ := strings.Cut(state, ".")
	decoded, err := base64.RawURLEncoding.DecodeString(payload)
	if err != nil || !hmac.Equal([]byte(state), []byte(q.sign(payload, binding))) || json.Unmarshal(decoded, &t) != nil {
		return t, errNotOurs
	}
	if !time.Now().Before(t.Expires) {
		return t, errExpired
	}
	if _, spent := q.spent.LoadOrStore(t.ID, true); spent {
		return t, errSpent
	}
	time.AfterFunc(questionLife, func() { q.spent.Delete(t.ID) })
	return t, nil
}

func (c *call) binding() string {
	return exact.String([]string{c.token.GetId(), c.request.Params.Name, exact.Canonical(exact.Object(string(c.arguments())))})
}

// asked reports whether the call comes back from a question.
func (c *call) asked() bool { return c.request.Params.RequestState != "" }

// ask returns the error that puts a question to the person.
func (c *call) ask(t ticket, label string, lines ...string) error {
	can := c.request.ClientCapabilities()
	if can == nil || can.Elicitation == nil || can.Elicitation.Form == nil && can.Elicitation.URL != nil {
		return errCannotAsk
	}
	return &question{strings.Join(lines, "\n"), label, c.questions.issue(t, c.binding())}
}

// confirmed spends the call's ticket, whatever the answer, and returns it if the person said yes.
func (c *call) confirmed() (ticket, error) {
	t, err := c.questions.redeem(c.request.Params.RequestState, c.binding())
	answer, _ := c.request.Params.InputResponses[confirmField].(*mcp.ElicitResult)
	if err == nil && (answer == nil || answer.Action != "accept" || answer.Content[confirmField] != true) {
		err = errDeclined
	}
	return t, err
}

// shown spells a value for a question: as JSON on one line, in a code span that it cannot leave, with
// nothing invisible in it. So it reads the same as plain text, Markdown or HTML.
func shown(value any) string {
	var b strings.Builder
	for _, r := range exact.String(value) {
		if unicode.IsPrint(r) && !strings.ContainsRune("`<&", r) && !unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return "`" + b.String() + "`"
}
