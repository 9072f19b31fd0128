package standalone

import (
	"bufio"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/tool/mask"
)

const (
	// A call waits when this many lines do, so that none is dropped.
	mostQueued  = 1024
	flushEvery  = 20 * time.Millisecond
	recentCalls = 50
	briefText   = 1000
)

// An entry is one line of the audit log.
type entry struct {
	Time       time.Time       `json:"time"`
	Event      string          `json:"event"`
	Tool       string          `json:"tool,omitempty"`
	Dependency string          `json:"dependency,omitempty"`
	Outcome    string          `json:"outcome"`
	Agent      string          `json:"agent,omitempty"`
	Person     string          `json:"person,omitempty"`
	Arguments  json.RawMessage `json:"arguments,omitempty"`
	Caller     json.RawMessage `json:"caller,omitempty"`
	Run        string          `json:"run,omitempty"`
	CallID     string          `json:"call_id,omitempty"`
	Policy     string          `json:"policy,omitempty"`
	Approval   string          `json:"approval,omitempty"`
	Error      string          `json:"error,omitempty"`
	Drift      []string        `json:"drift,omitempty"`
	Millis     float64         `json:"ms,omitempty"`
	// Written counts a call's rows. It is flagged if its tool never wrote to one of the tables in the gate.
	Written []*gatev1.TableCount `json:"written,omitempty"`
	Flagged bool                 `json:"flagged,omitempty"`

	// These are for the approver, and are never logged.
	Record  *registryv1.Call `json:"-"`
	Rows    any              `json:"rows,omitempty"`
	Preview any              `json:"preview,omitempty"`

	// A call leaves these as they are, and spelt masks them off its time.
	took                           time.Duration
	mask                           *mask.Mask
	arguments, result, caller, run string
	sensitive                      *gatev1.Sensitive
	// known means that the tool is the bundle's, and not a name that a model made up.
	known bool
}

// spelt fills in the fields that are shown.
func (e *entry) spelt() *entry {
	if e.Event != "call" {
		return e
	}
	e.mask.LearnCall(&gatev1.CallStep{Arguments: e.arguments, Result: e.result, Sensitive: e.sensitive})
	e.mask.Learn(e.caller)
	if e.Arguments = json.RawMessage(e.mask.Text(e.arguments)); !json.Valid(e.Arguments) {
		e.Arguments = json.RawMessage(`"[not JSON]"`)
	}
	if e.Caller = json.RawMessage(e.mask.Text(e.caller)); e.Outcome != "ok" {
		e.Error = e.mask.Text(e.result)
	}
	// With the token, a session's id is enough to use the session.
	if kind, id, named := strings.Cut(e.run, " "); named {
		sum := sha256.Sum256([]byte(id))
		e.Run = kind + " " + hex.EncodeToString(sum[:6])
	}
	e.Millis = float64(e.took.Microseconds()) / 1000
	e.mask, e.arguments, e.result = nil, "", ""
	return e
}

// brief cuts an entry that is to stay in memory.
func (e *entry) brief() *entry {
	if len(e.Arguments) > briefText {
		e.Arguments = json.RawMessage(exact.String(fmt.Sprintf("%.*s [cut]", briefText, e.Arguments)))
	}
	if len(e.Error) > briefText {
		e.Error = fmt.Sprintf("%.*s [cut]", briefText, e.Error)
	}
	return e
}

// audit writes the log, and keeps the figures that are drawn from it.
type audit struct {
	queue chan *entry
	// flushes takes a channel, and closes it once all that was queued is written.
	flushes chan chan struct{}
	wake    chan struct{}

	mu      sync.Mutex
	recent  []*entry
	series  map[string]*series
	failure error
}

func (s *Server) openAudit() error {
	out := os.Stderr
	if s.AuditLog != "" {
		var err error
		if out, err = os.OpenFile(s.AuditLog, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600); err != nil {
			return badSetting("SHIPYARD_AUDIT_LOG: %w", err)
		}
	}
	s.audit = &audit{
		queue:   make(chan *entry, mostQueued),
		flushes: make(chan chan struct{}),
		wake:    make(chan struct{}, 1),
		series:  map[string]*series{},
	}
	go s.audit.write(out)
	return nil
}

func (a *audit) add(e *entry) {
	a.queue <- e
	select {
	case a.wake <- struct{}{}:
	default:
	}
}

// flush gives up on a log that nobody reads.
func (a *audit) flush() {
	done, limit := make(chan struct{}), time.After(closingLimit)
	select {
	case a.flushes <- done:
		select {
		case <-done:
		case <-limit:
		}
	case <-limit:
	}
}

// write works in batches, so that a busy server neither wakes it nor writes for each call.
func (a *audit) write(out io.Writer) {
	buffer := bufio.NewWriterSize(out, 32<<10)
	encoder := json.NewEncoder(buffer)
	for {
		var done chan struct{}
		select {
		case done = <-a.flushes:
		case <-a.wake:
			select {
			case done = <-a.flushes:
			case <-time.After(flushEvery):
			}
		}
		for range len(a.queue) {
			e := (<-a.queue).spelt()
			_ = encoder.Encode(e) // The buffer keeps its error.
			a.count(e)
		}
		a.setFailure(buffer.Flush())
		if buffer.Reset(out); done != nil {
			close(done)
		}
	}
}

func (a *audit) setFailure(err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err != nil && a.failure == nil {
		a.failure = err
		slog.Error("lines of the audit log are being lost", "error", err)
	}
}

func (a *audit) count(e *entry) {
	if e.Event != "call" {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.recent = append(a.recent[max(0, len(a.recent)+1-recentCalls):], e.brief())
	if e.known {
		if a.series[e.Tool] == nil {
			a.series[e.Tool] = &series{outcomes: map[string]int{}}
		}
		a.series[e.Tool].add(e)
	}
}

// noteChange logs a dependency that has gone, come back or drifted.
func (a *audit) noteChange(d *dependency, was, is *finding, first bool) {
	if first {
		was = &finding{}
	}
	if (was.down == nil) == (is.down == nil) && was.refuses == is.refuses && slices.Equal(was.drift, is.drift) ||
		first && is.refuses {
		return
	}
	e := &entry{Time: time.Now(), Event: "dependency", Dependency: d.String(), Outcome: "available", Drift: is.drift}
	if is.down != nil {
		e.Outcome, e.Error = "unavailable", is.down.Error()
	}
	a.add(e)
}
