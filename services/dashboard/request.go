package dashboard

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/a-h/templ"
	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/project/suggest"
	"github.com/shipyard-dev/shipyard/services/dashboard/internal/view"
)

const (
	pageSize = 50
	// mostWaiting is how far the count beside Approvals goes.
	mostWaiting = 9
)

// A pageRequest is one request, with the API as its session sees it.
type pageRequest struct {
	w            http.ResponseWriter
	r            *http.Request
	ctx, serving context.Context
	api          apiclient.API
	csrf         string
	// outdated has the parts of the open page that this request has changed. They go with its answer.
	outdated []templ.Component
}

// get finds a value in the path, the form or the query.
func (v *pageRequest) get(name string) string {
	return cmp.Or(v.r.PathValue(name), strings.TrimSpace(v.r.FormValue(name)))
}

// number is 0 for a value that is absent.
func (v *pageRequest) number(name string) (int32, error) {
	n, err := strconv.ParseInt(cmp.Or(v.get(name), "0"), 10, 32)
	if err != nil {
		return 0, mistakeIn(name, "%s must be a whole number, unlike %.50q", name, v.get(name))
	}
	return int32(n), nil
}

func (v *pageRequest) byHTMX() bool { return v.r.Header.Get("HX-Request") != "" }

func (v *pageRequest) write(code int, component templ.Component) {
	html, err := view.Render(v.ctx, templ.Join(append([]templ.Component{component}, v.outdated...)...))
	if err != nil {
		if v.ctx.Err() == nil {
			slog.Error("the dashboard could not draw a page", "path", v.r.URL.Path, "error", err)
		}
		http.Error(v.w, "The page could not be drawn.", http.StatusInternalServerError)
		return
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	if code != http.StatusOK { // A chat's answer may have begun with tokens.
		v.w.WriteHeader(code)
	}
	_, _ = v.w.Write(html) // The browser has gone.
}

// part answers with a piece of a page.
func (v *pageRequest) part(component templ.Component) error {
	v.write(http.StatusOK, component)
	return nil
}

// waiting counts the calls that need a person. It is empty for none.
func (v *pageRequest) waiting() string {
	// The page is of use without it.
	response, _ := v.api.ListApprovals(v.ctx, &registryv1.ListApprovalsRequest{PageSize: mostWaiting})
	switch n := len(response.GetCalls()); {
	case n == 0:
		return ""
	case response.GetNextPageToken() != "":
		return strconv.Itoa(n) + "+"
	default:
		return strconv.Itoa(n)
	}
}

func (v *pageRequest) inShell(section, title string, body templ.Component) templ.Component {
	return view.Page(
		view.Shell{Title: title, Section: section, Project: v.get("project"), CSRF: v.csrf, Waiting: v.waiting()},
		body,
	)
}

// show answers with a whole page. A form asks through htmx first, so that it stays if the page is refused.
func (v *pageRequest) show(section, title string, body templ.Component) error {
	if v.byHTMX() {
		return v.goTo(v.r.URL.RequestURI())
	}
	return v.part(v.inShell(section, title, body))
}

func (v *pageRequest) goTo(path string) error {
	if v.byHTMX() {
		v.w.Header().Set("HX-Redirect", path)
		v.w.WriteHeader(http.StatusNoContent)
		return nil
	}
	// http.Redirect would clean the path, and /./\host is not local once it has.
	v.w.Header().Set("Location", path)
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}

// then goes on to a page if a change went through.
func (v *pageRequest) then(path string, err error) error {
	if err != nil {
		return err
	}
	return v.goTo(path)
}

// pager keeps the page's filters.
func (v *pageRequest) pager(next string) (p view.Pager) {
	query := v.r.URL.Query()
	link := func() string {
		return (&url.URL{Path: strings.TrimSuffix(v.r.URL.Path, "/events"), RawQuery: query.Encode()}).String()
	}
	if query.Del("page"); v.get("page") != "" {
		p.First = link()
	}
	if query.Set("page", next); next != "" {
		p.Next = link()
	}
	return p
}

func httpStatus(err error) int { return runtime.HTTPStatusFromCode(status.Code(err)) }

// fail leaves the page as it is where it can, so that nothing typed is lost.
func (v *pageRequest) fail(err error) {
	code, message := httpStatus(err), status.Convert(err).Message()
	switch typed, isMistake := errors.AsType[mistake](err); {
	case v.byHTMX() && isMistake:
		v.explain(typed)
	case v.byHTMX():
		if code == http.StatusUnauthorized {
			message = "nothing was done: the session has ended; sign in again in another tab, copy what you typed, and load this page again"
		}
		v.w.Header().Set("HX-Retarget", "#notice")
		v.w.Header().Set("HX-Reswap", "innerHTML")
		v.write(code, view.Notice(message))
	case code == http.StatusUnauthorized && v.r.Header.Get("Accept") == eventStream:
		v.endStream(message)
	case code == http.StatusUnauthorized:
		_ = v.goTo(view.With("/signin", "next", pageOf(*v.r.URL)))
	case access.From(v.ctx) == nil:
		v.write(code, view.Away(message))
	default:
		v.write(code, v.inShell("", http.StatusText(code), view.Failure(http.StatusText(code), message)))
	}
}

func missing(*pageRequest) error { return status.Error(codes.NotFound, "there is no such page") }

func notFound(kind, name string, known ...string) error {
	return status.Errorf(codes.NotFound, "there is no %s %.100q%s", kind, name, suggest.Hint(name, known))
}
