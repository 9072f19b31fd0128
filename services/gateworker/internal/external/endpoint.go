package external

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/shipyard-dev/shipyard/services/gateworker/internal/modelapi"
)

var errLate = errors.New("the agent asked for its model or a tool while no turn was under way")

// An Endpoint is where an agent finds its model and its tools. That of a warm app outlives each attempt.
type Endpoint struct {
	Origin, Token string
	Presence

	server  *http.Server
	handler atomic.Pointer[http.ServeMux]
	late    atomic.Bool
	onLate  atomic.Pointer[func()]
}

// Serve answers until Close, or until the listener is closed.
func Serve(listener net.Listener) *Endpoint {
	e := &Endpoint{Origin: "http://" + listener.Addr().String(), Token: rand.Text()}
	e.server = &http.Server{ReadHeaderTimeout: 10 * time.Second, ConnState: e.ConnState, Handler: e}
	e.server.SetKeepAlivesEnabled(false)
	go func() { _ = e.server.Serve(listener) }()
	return e
}

func (e *Endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch handler := e.handler.Load(); {
	case subtle.ConstantTimeCompare([]byte(modelapi.Key(r)), []byte(e.Token)) != 1:
		http.Error(w, "this needs the turn's token as its key", http.StatusUnauthorized)
	case handler != nil:
		handler.ServeHTTP(w, r)
	case r.Method == http.MethodPost:
		e.late.Store(true)
		if report := e.onLate.Load(); report != nil {
			(*report)()
			panic(http.ErrAbortHandler) // It hangs up, as the closed port will later.
		}
		modelapi.Refuse(w, errLate)
	default: // A session may be closed at any time.
		http.NotFound(w, r)
	}
}

// Attach sets what answers. With nil, nothing does.
func (e *Endpoint) Attach(handler *http.ServeMux) { e.handler.Store(handler) }

// Retire answers nothing more, and reports each request that it turns away.
func (e *Endpoint) Retire(report func()) {
	e.onLate.Store(&report)
	e.Attach(nil)
}

// TakeLate returns an error if a request was turned away since it was last called. The endpoint may be nil.
func (e *Endpoint) TakeLate() error {
	if e != nil && e.late.Swap(false) {
		return errLate
	}
	return nil
}

// Variables lead each provider's SDK here.
func (e *Endpoint) Variables() map[string]string { return modelapi.Variables(e.Origin, e.Token) }

// Close cuts every connection.
func (e *Endpoint) Close() { _ = e.server.Close() }
