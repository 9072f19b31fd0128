package mcpserve

import (
	"context"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/shipyard-dev/shipyard/pkg/infra/exact"
)

// longestVouch keeps a busy session passing through the SDK, which alone resets its idle timer.
const longestVouch = time.Second

// A voucher says that the SDK has just let a call of a 2025 session through, with this token and revision.
type voucher struct {
	session        *mcp.ServerSession
	user, revision string
	at             time.Time
}

func userOf(info *auth.TokenInfo) string {
	if info == nil {
		return ""
	}
	return info.UserID
}

func (s *server) vouch(request *mcp.CallToolRequest) {
	if request.Extra == nil || request.Session == nil {
		return
	}
	// Only a session that is being watched has an entry, so none outlives its session.
	if before, watched := s.vouchers.Load(request.Session.ID()); watched {
		now := &voucher{
			request.Session,
			userOf(request.Extra.TokenInfo),
			request.Extra.Header.Get("Mcp-Protocol-Version"),
			time.Now(),
		}
		s.vouchers.CompareAndSwap(request.Session.ID(), before, now)
	}
}

// vouched returns a request's session if the SDK would surely accept the request for it.
func (s *server) vouched(r *http.Request, id, revision string, idle time.Duration) *mcp.ServerSession {
	stored, _ := s.vouchers.Load(id)
	v, _ := stored.(*voucher)
	if v == nil || v.revision != revision || v.user != userOf(auth.TokenInfoFromContext(r.Context())) {
		return nil
	}
	if age := time.Since(v.at); age >= longestVouch || idle > 0 && age >= idle/10 {
		return nil
	}
	return v.session
}

// A requestKey has a request's id as JSON.
type requestKey struct {
	session *mcp.ServerSession
	id      string
}

// untilCancelled ends as the SDK's context does within a session: by a notice, and not by a lost connection.
func (s *server) untilCancelled(ctx context.Context, session *mcp.ServerSession, id string) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	key := requestKey{session, id}
	s.cancels.Store(key, &cancel)
	return ctx, func() {
		s.cancels.CompareAndDelete(key, &cancel)
		cancel()
	}
}

// hearCancellation passes a notice on to a call that the SDK never saw.
func (s *server) hearCancellation(next mcp.MethodHandler) mcp.MethodHandler {
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		if notice, _ := request.GetParams().(*mcp.CancelledParams); notice != nil {
			session, _ := request.GetSession().(*mcp.ServerSession)
			if cancel, ok := s.cancels.Load(requestKey{session, exact.String(notice.RequestID)}); ok {
				(*cancel.(*context.CancelFunc))()
			}
		}
		return next(ctx, method, request)
	}
}
