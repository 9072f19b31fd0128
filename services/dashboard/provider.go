package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/oauth2"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/api/signin"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/dashboard/internal/view"
)

// A browser keeps what it needs to finish a sign-in in a cookie with this ending, for this long.
const (
	pendingCookie = "-pending"
	pendingLife   = 10 * time.Minute
)

// showSignIn offers the provider if there is one.
func (d *dashboard) showSignIn(w http.ResponseWriter, r *http.Request, code int, next, refusal string) {
	asking, cancel := context.WithTimeout(r.Context(), time.Second)
	defer cancel()
	begun, _ := apiclient.New(d.conn, "").BeginSignIn(asking, &registryv1.BeginSignInRequest{}) // A token can still be typed.
	(&pageRequest{w: w, r: r, ctx: r.Context()}).write(code, view.SignIn(next, refusal, begun.GetPublicUrl()))
}

// goToProvider uses the challenge as the state, so only the browser that has its verifier can come back.
func (d *dashboard) goToProvider(w http.ResponseWriter, r *http.Request) {
	verifier, next := oauth2.GenerateVerifier(), local(r.FormValue("next"))
	challenge := oauth2.S256ChallengeFromVerifier(verifier)
	begun, err := apiclient.New(d.conn, "").
		BeginSignIn(r.Context(), &registryv1.BeginSignInRequest{State: challenge, Challenge: challenge})
	if err != nil {
		d.showSignIn(w, r, httpStatus(err), next, status.Convert(err).Message())
		return
	}
	pending := url.Values{
		"verifier": {verifier}, "next": {next}, "project": {r.FormValue("project")}, "team": {r.FormValue("team")},
	}
	// Neither a link nor a redirect has an Origin, so the public URL says whether the browser is on HTTPS.
	secure := strings.HasPrefix(begun.GetPublicUrl(), "https:")
	setCookie(w, cookieName(r)+pendingCookie, pending.Encode(), int(pendingLife.Seconds()), secure)
	http.Redirect(w, r, begun.GetUrl(), http.StatusSeeOther)
}

func (d *dashboard) backFromProvider(w http.ResponseWriter, r *http.Request) {
	state := r.FormValue("state")
	if port, forCommand := signin.CommandPort(state); forCommand {
		http.Redirect(w, r, fmt.Sprintf("http://127.0.0.1:%d/?%s", port, r.URL.Query().Encode()), http.StatusSeeOther)
		return
	}
	pending, _ := url.ParseQuery(cookieOf(r, pendingCookie)) // A damaged one has no verifier.
	verifier, next := pending.Get("verifier"), local(pending.Get("next"))
	if verifier == "" || state != oauth2.S256ChallengeFromVerifier(verifier) {
		d.showSignIn(w, r, http.StatusBadRequest, next, "this sign-in began in another browser or tab, or too long ago; try again")
		return
	}
	secure := len(r.CookiesNamed(securePrefix+cookieName(r)+pendingCookie)) > 0
	setCookie(w, cookieName(r)+pendingCookie, "", -1, secure)
	if refusal := r.FormValue("error"); refusal != "" {
		why := cmp.Or(r.FormValue("error_description"), refusal)
		d.showSignIn(w, r, http.StatusUnauthorized, next, fmt.Sprintf("the provider refused the sign-in: %.200s", why))
		return
	}
	finished, err := apiclient.New(d.conn, "").FinishSignIn(r.Context(), &registryv1.FinishSignInRequest{
		Code: r.FormValue("code"), Verifier: verifier, Project: pending.Get("project"), Team: pending.Get("team"),
	})
	if err != nil {
		d.showSignIn(w, r, httpStatus(err), next, status.Convert(err).Message())
		return
	}
	d.openSession(w, r, finished.GetSecret(), next, secure)
}
