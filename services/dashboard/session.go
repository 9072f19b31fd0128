package dashboard

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net"
	"net/http"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/api/apiclient"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// securePrefix makes a browser keep a cookie to HTTPS and to this very host.
const securePrefix = "__Host-"

// registryLimit is how long a person waits before being told that the registry is down.
const registryLimit = 5 * time.Second

// SignInLink has its code after the #, which a browser sends to no server and no log.
func SignInLink(serverURL, code string) string { return serverURL + "/signin#" + code }

// cookieName has the port, since the servers of one host share their cookies.
func cookieName(r *http.Request) string {
	_, port, _ := net.SplitHostPort(r.Host)
	return "shipyard-session" + port
}

func sessionOf(r *http.Request) string { return cookieOf(r, "") }

func cookieOf(r *http.Request, ending string) string {
	for _, name := range []string{securePrefix + cookieName(r), cookieName(r)} {
		if cookie, err := r.Cookie(name + ending); err == nil {
			return cookie.Value
		}
	}
	return ""
}

// overTLS goes by the scheme that a browser says it used, which holds behind any proxy. Other clients
// say none, and a replica's own connection is always TLS, so the front's word comes next.
func overTLS(r *http.Request) bool {
	if scheme, _, found := strings.Cut(r.Header.Get("Origin"), "://"); found {
		return scheme == "https"
	}
	if scheme := r.Header.Get("X-Forwarded-Proto"); scheme != "" {
		return scheme == "https"
	}
	return r.TLS != nil
}

// setCookie uses Lax, which lets a link from a chat or a ticket open its page. No GET changes anything.
func setCookie(w http.ResponseWriter, name, secret string, maxAge int, secure bool) {
	cookie := &http.Cookie{
		Name:     name,
		Value:    secret,
		Path:     "/",
		MaxAge:   maxAge,
		HttpOnly: true,
		SameSite: http.SameSiteLaxMode,
	}
	if secure {
		cookie.Name, cookie.Secure = securePrefix+cookie.Name, true
	}
	http.SetCookie(w, cookie)
}

// csrfToken can be made only from the session's secret, and does not give that away.
func csrfToken(secret string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte("csrf"))
	return hex.EncodeToString(mac.Sum(nil))
}

// printable is what gRPC can send as a token.
func printable(secret string) bool {
	return secret != "" && !strings.ContainsFunc(secret, func(r rune) bool { return r < ' ' || r > '~' })
}

// signedIn asks the API about the session every time, so that its end holds at once.
func (d *dashboard) signedIn(handle func(*pageRequest) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		secret := sessionOf(r)
		v := &pageRequest{
			w:       w,
			r:       r,
			ctx:     r.Context(),
			api:     apiclient.New(d.conn, secret),
			csrf:    csrfToken(secret),
			serving: d.serving,
		}
		if err := v.admit(secret); err != nil {
			v.fail(err)
		} else if err := handle(v); err != nil {
			v.fail(err)
		}
	})
}

func (v *pageRequest) admit(secret string) error {
	signedOut := status.Error(codes.Unauthenticated, "sign in first")
	if !printable(secret) {
		return signedOut
	}
	ctx, cancel := context.WithTimeout(v.ctx, registryLimit)
	defer cancel()
	me, err := v.api.WhoAmI(ctx, &registryv1.WhoAmIRequest{})
	if status.Code(err) == codes.DeadlineExceeded {
		return status.Error(codes.Unavailable, "nothing was done: the registry does not answer")
	}
	if status.Code(err) == codes.PermissionDenied || err == nil && !me.GetToken().GetSession() {
		return signedOut
	}
	if err != nil {
		return err
	}
	v.ctx = access.With(v.ctx, me.GetToken())
	if v.r.Method == http.MethodGet || v.r.Method == http.MethodHead {
		return nil
	}
	if !hmac.Equal([]byte(v.r.Header.Get("X-CSRF-Token")), []byte(v.csrf)) {
		return status.Error(codes.PermissionDenied, "nothing was done: this page is from another session; load it again")
	}
	// A form that cannot be read must not pass for an empty one.
	if err := v.r.ParseForm(); err != nil {
		return status.Errorf(codes.InvalidArgument, "the form cannot be read: %v", err)
	}
	return nil
}

// local keeps a sign-in from leading to another site.
func local(next string) string {
	if !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") ||
		strings.ContainsFunc(next, func(r rune) bool { return r == '\\' || r <= ' ' }) {
		return "/agents"
	}
	return next
}

func (d *dashboard) signInPage(w http.ResponseWriter, r *http.Request) {
	d.showSignIn(w, r, http.StatusOK, local(r.FormValue("next")), "")
}

func (d *dashboard) signIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 64<<10)
	secret, next := strings.TrimSpace(r.PostFormValue("secret")), local(r.PostFormValue("next"))
	if !printable(secret) {
		d.showSignIn(w, r, http.StatusUnauthorized, next, "that is not a token")
		return
	}
	d.openSession(w, r, secret, next, overTLS(r))
}

func (d *dashboard) openSession(w http.ResponseWriter, r *http.Request, secret, next string, secure bool) {
	v := &pageRequest{w: w, r: r, ctx: r.Context()}
	session, err := apiclient.New(d.conn, secret).OpenSession(v.ctx, &registryv1.OpenSessionRequest{})
	if err != nil {
		d.showSignIn(w, r, httpStatus(err), next, status.Convert(err).Message())
		return
	}
	if old := sessionOf(r); printable(old) {
		_, _ = apiclient.New(d.conn, old).CloseSession(v.ctx, &registryv1.CloseSessionRequest{}) // It may be over already.
	}
	setCookie(w, cookieName(r), session.GetSecret(), int(time.Until(session.GetExpiresAt().AsTime()).Seconds()), secure)
	_ = v.goTo(next)
}

func signOut(v *pageRequest) error {
	if _, err := v.api.CloseSession(v.ctx, &registryv1.CloseSessionRequest{}); err != nil {
		return err
	}
	setCookie(v.w, cookieName(v.r), "", -1, overTLS(v.r))
	return v.goTo("/signin")
}
