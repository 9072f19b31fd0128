// Package dashboard serves the pages. It is a client of the public API with each visitor's own
// session, decides nothing, and keeps nothing, so any number of replicas can serve one visitor.
package dashboard

import (
	"context"
	"net/http"

	"google.golang.org/grpc"

	"github.com/shipyard-dev/shipyard/pkg/api/signin"
	"github.com/shipyard-dev/shipyard/services/dashboard/internal/assets"
)

const (
	// Text is never a script or a style, and no page loads from, sends to or is framed by another site.
	policy  = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src data:; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
	maxBody = 64 << 20
)

type dashboard struct {
	conn grpc.ClientConnInterface
	// serving ends when streams are to end, so that they do not hold up a shutdown.
	serving context.Context
}

// New starts nothing.
func New(serving context.Context, conn grpc.ClientConnInterface) http.Handler {
	d, mux := &dashboard{conn, serving}, http.NewServeMux()
	mux.HandleFunc("GET /assets/{name}", assets.Serve)
	mux.HandleFunc("GET /signin", d.signInPage)
	mux.HandleFunc("POST /signin", d.signIn)
	mux.HandleFunc("GET /signin/start", d.goToProvider)
	mux.HandleFunc("GET "+signin.CallbackPath, d.backFromProvider)
	for pattern, handle := range routes() {
		mux.Handle(pattern, d.signedIn(handle))
	}
	// An MCP client that looks for a well-known file must get a 404, not the way to sign in.
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if sessionOf(r) == "" {
			http.NotFound(w, r)
			return
		}
		d.signedIn(missing).ServeHTTP(w, r)
	})
	guarded := http.NewCrossOriginProtection().Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", policy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		r.Body = http.MaxBytesReader(w, r.Body, maxBody)
		guarded.ServeHTTP(w, r)
	})
}

// routes has all that needs a session. A GET changes nothing.
func routes() map[string]func(*pageRequest) error {
	return map[string]func(*pageRequest) error{
		"GET /{$}":      func(v *pageRequest) error { return v.goTo("/agents") },
		"POST /signout": signOut,

		"GET /agents":                            listAgents,
		"GET /agents/{project}":                  listAgents,
		"GET /new-agent":                         newAgent,
		"GET /agents/{project}/{name}":           showAgent,
		"GET /agents/{project}/{name}/diff":      showDiff,
		"POST /agents/{project}/{name}/deploy":   deploy,
		"POST /agents/{project}/{name}/promote":  promote,
		"POST /agents/{project}/{name}/rollback": rollBack,
		"GET /agents/{project}/{name}/files":     showFile,
		"POST /agents/{project}/{name}/files":    saveFile,
		"POST /agents/{project}/{name}/validate": validateFile,
		"POST /agents/{project}/{name}/remove":   removeFile,
		"POST /agents/{project}/{name}/discard":  discardEdits,
		"GET /agents/{project}/{name}/checks":    showCheck,
		"POST /agents/{project}/{name}/checks":   runCheck,
		"POST /agents/{project}/{name}/explore":  runSearch,
		"GET /agents/{project}/{name}/chat":      showChat,
		"POST /agents/{project}/{name}/chat":     chat,
		"GET /agents/{project}/{name}/sample":    sample,

		"GET /gates":                           listGates,
		"GET /compare":                         showComparison,
		"GET /gates/{id}":                      showBoard,
		"GET /gates/{id}/events":               streamBoard,
		"POST /gates/{id}/cancel":              cancelGate,
		"GET /gates/{id}/scenarios/{position}": showAttempt,

		"GET /runs":                   listRuns,
		"GET /runs/{id}":              showRun,
		"POST /runs/{id}/scenario":    draftScenario,
		"POST /runs/{id}/undo":        undoRun,
		"GET /approvals":              listApprovals,
		"GET /approvals/{id}":         showApproval,
		"POST /approvals/{id}/decide": decide,
		"POST /approvals/{id}/settle": settle,

		"GET /library":                   func(v *pageRequest) error { return v.goTo("/library/tools") },
		"GET /library/{kind}":            withLibrary("library", showLibraryKind),
		"GET /library/{kind}/{name}":     withLibrary("library", showItem),
		"POST /library/tools/{name}/try": tryTool,
		"GET /knowledge":                 withLibrary("knowledge", showKnowledge),
		"POST /knowledge":                addDocuments,
		"POST /knowledge/remove":         removeDocument,

		"GET /servers":                           withLibrary("servers", listServers),
		"GET /targets":                           withLibrary("servers", listTargets),
		"GET /servers/{project}/{name}":          withServer(showServer),
		"GET /servers/{project}/{name}/connect":  withServer(showConnect),
		"GET /servers/{project}/{name}/logs":     withServer(showLogs),
		"GET /servers/{project}/{name}/delete":   withServer(showDeletion),
		"POST /servers/{project}/{name}/delete":  deleteServer,
		"POST /servers/{project}/{name}/stop":    stopServer,
		"POST /servers/{project}/{name}/start":   startServer,
		"POST /servers/{project}/{name}/rebuild": rebuildServer,
		"GET /ship":                              withLibrary("servers", showShip),
		"POST /ship/validate":                    validateServer,
		"POST /ship":                             shipServer,
		"GET /gates/{id}/plan":                   showPlan,
		"POST /gates/{id}/plan":                  runServer,
		"GET /gates/{id}/bundle":                 downloadBundle,
		"GET /gates/{id}/image":                  downloadImage,

		"GET /audit":               listAudit,
		"GET /audit/export":        exportAudit,
		"GET /tokens":              listTokens,
		"POST /tokens":             createToken,
		"POST /tokens/{id}/revoke": revokeToken,
		"GET /services":            listServices,

		"GET /notifications":             listDeliveries,
		"POST /notifications/{id}/retry": retryDelivery,
	}
}
