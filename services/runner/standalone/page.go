package standalone

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/bundle"
	"github.com/shipyard-dev/shipyard/pkg/mcp/mcpserve"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/report/rowtext"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

var (
	//go:embed page.html
	pageSource string
	//go:embed page.css
	pageStyle string

	pageTemplate = sync.OnceValue(func() *template.Template {
		return template.Must(template.New("").Funcs(template.FuncMap{
			"json": indented, "counts": rowtext.Counts, "line": rowtext.Line, "notes": rowtext.Notes,
			"noPreview": rowtext.NoPreview,
		}).Parse(pageSource))
	})
)

func indented(value any) (string, error) {
	text, err := bundle.Encode(value)
	return strings.TrimSpace(string(text)), err
}

type pageView struct {
	Status
	Style       template.CSS
	Definitions map[string]*mcp.Tool
	AsksCaller  bool
	// Page tells a form that is sent twice from the same form on a later page.
	Page string
	// An Approver decides on calls, and cannot make one.
	Approver bool
	// The rest is what a form sent, and what came of it.
	Tried, Arguments, Caller, Problem string
	Result                            *mcp.CallToolResult
	// Calls are those of the Run that the approver is looking at.
	Run   string
	Calls []*registryv1.Call
	Undo  *registryv1.UndoRunsResponse
}

// page takes the token as a password too, since a browser cannot send a bearer token. Only the page
// does, and it takes no form from another site.
func (s *Server) page() http.Handler {
	sum := sha256.Sum256([]byte(pageStyle))
	policy := "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) +
		"'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
	forms := newAnswers()
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", policy)
		w.Header().Set("Cache-Control", "no-store")
		_, token, _ := r.BasicAuth()
		token = cmp.Or(token, bearer(r))
		approver := matches(token, s.ApproverHash)
		if !approver && !matches(token, s.TokenHash) {
			w.Header().Set("WWW-Authenticate", `Basic realm="Any user name, and the server's token as the password"`)
			http.Error(w, "sign in with any user name, and the server's token as the password", http.StatusUnauthorized)
			return
		}
		view := pageView{Style: template.CSS(pageStyle), AsksCaller: s.SpeaksForCallers, Approver: approver}
		r.Body = http.MaxBytesReader(w, r.Body, 4*toolcall.MaxArguments)
		// A second click ends the first request, and takes its answer.
		carryOut := func() pageView {
			view.Problem = status.Convert(s.submit(context.WithoutCancel(r.Context()), r.PostForm, &view)).Message()
			return view
		}
		switch err := r.ParseForm(); {
		case err != nil:
			view.Problem = err.Error()
		case r.Method != http.MethodPost:
			view = forms.fill(r.Form.Get("answer"), view)
		case r.PostForm.Has("page"):
			w.Header().Set("Location", "?answer="+forms.take(r.PostForm, approver, carryOut))
			w.WriteHeader(http.StatusSeeOther)
			return
		default: // It is not from a page, so nothing will reload it.
			view = carryOut()
		}
		view.Status, view.Definitions, view.Page = s.status(approver), map[string]*mcp.Tool{}, rand.Text()
		for _, o := range s.offers {
			view.Definitions[o.Name] = o.definition
		}
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_ = pageTemplate().Execute(w, view) // It fails only if the browser has gone.
	}))
}

func (s *Server) submit(ctx context.Context, form url.Values, view *pageView) error {
	switch {
	case (form.Has("call") || form.Has("run")) && !view.Approver:
		return errNotApprover
	case form.Has("run"):
		return s.showRun(form, view)
	case form.Has("call"):
		_, err := s.decide(ctx, form.Get("call"), form.Get("decision"), form.Get("preview"))
		return err
	case view.Approver:
		return errors.New("the approver's token cannot call tools")
	}
	view.Tried, view.Arguments, view.Caller = form.Get("tool"), cmp.Or(strings.TrimSpace(form.Get("arguments")), "{}"),
		strings.TrimSpace(form.Get("caller"))
	header := http.Header{}
	if view.Caller != "" {
		header.Set(mcpserve.CallerHeader, view.Caller)
	}
	who, err := s.identify(&mcp.RequestExtra{Header: header})
	if err != nil {
		return err
	}
	view.Result, err = s.Call(ctx, &mcpserve.Call{
		Identity: who, Tool: view.Tried, Arguments: json.RawMessage(view.Arguments),
		Ask: func(mcpserve.Question) error { return mcpserve.ErrCannotAsk },
	})
	return err
}

// showRun also plans the run's undo, or commits it, if the form asks for that.
func (s *Server) showRun(form url.Values, view *pageView) (err error) {
	if view.Run = strings.TrimSpace(form.Get("run")); form.Has("commit") {
		form.Set("run", view.Run)
		if view.Undo, err = s.undo(form); err != nil {
			return err
		}
	}
	view.Calls, err = s.callsOfRun(view.Run)
	return err
}
