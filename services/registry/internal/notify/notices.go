// Package notify tells the operator's destinations when something needs a person. A notification commits
// with the change that it tells of, and is then tried until it arrives or its tries are used up.
package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

const (
	approvalWaiting = "approval.waiting"
	callUnknown     = "call.unknown"
	deployVerdict   = "deploy.verdict"
	versionStopped  = "version.stopped"
	spendNearCap    = "spend.near_cap"

	nearCapPercent = 80
)

var kinds = []string{approvalWaiting, callUnknown, deployVerdict, versionStopped, spendNearCap}

// A Service sends nothing if it has no destinations.
type Service struct {
	Config
	Store  *store.Store
	Router modelv1.ModelRouterServiceClient
}

// A notice is all that leaves the server. It has no field for a caller, an argument, a row or a reason.
type notice struct {
	kind, path string

	Summary string `json:"summary"`
	URL     string `json:"url"`
	Project string `json:"project,omitempty"`
	Team    string `json:"team,omitempty"`
	Name    string `json:"name,omitempty"`
	Tool    string `json:"tool,omitempty"`
	Version int32  `json:"version,omitempty"`
	Verdict string `json:"verdict,omitempty"`
}

// OnAudit adds the notifications for an audit entry to the entry's own change.
func (s *Service) OnAudit(ctx context.Context, c *store.Change, entry *registryv1.AuditRecorded) error {
	var detail struct {
		Call, Tool, Verdict, Refusal string
		Version                      int32
	}
	_ = json.Unmarshal([]byte(entry.GetDetailJson()), &detail) // Other actions use these names in other ways.
	n := notice{
		Project: entry.GetProject(), Team: entry.GetTeam(), Name: entry.GetSubject(),
		Tool: detail.Tool, Version: detail.Version, Verdict: detail.Verdict,
	}
	subject := n.Project + "/" + n.Name
	switch action := entry.GetAction(); {
	case action == "approval.requested", action == "approval.asked_again":
		n.kind, n.path = approvalWaiting, "/approvals/"+url.PathEscape(detail.Call)
		n.Summary = fmt.Sprintf("A call of %s by %s waits for approval.", n.Tool, subject)
	case action == "call.unknown":
		n.kind, n.path = callUnknown, "/approvals/"+url.PathEscape(detail.Call)
		n.Summary = fmt.Sprintf("A call of %s by %s has an unknown outcome, which a person has to settle.", n.Tool, subject)
	case action == "deploy.verdict":
		n.kind, n.Summary = deployVerdict, fmt.Sprintf("The verdict on %s v%d is %s.", subject, n.Version, n.Verdict)
	case action == "version.drift" && detail.Refusal != "":
		n.kind, n.Summary = versionStopped, fmt.Sprintf("%s v%d has stopped serving.", subject, n.Version)
	default:
		return nil
	}
	if n.path == "" {
		n.path = "/agents/" + url.PathEscape(n.Project) + "/" + url.PathEscape(n.Name)
	}
	return s.add(ctx, c, store.NewID(), n)
}

func today() string { return time.Now().UTC().Format("20060102") }

// WatchSpend tells once for each day and cap.
func (s *Service) WatchSpend(ctx context.Context) error {
	day := today()
	response, err := s.Router.GetSpend(ctx, &modelv1.GetSpendRequest{})
	spent, limit := response.GetSpend().GetSpentNanoUsd(), response.GetSpend().GetCapNanoUsd()
	if err != nil || limit == 0 || spent < limit/100*nearCapPercent || day != today() {
		return err
	}
	return s.Store.Commit(ctx, func(c *store.Change) error {
		return s.add(ctx, c, fmt.Sprintf("spend_%s_%d", day, limit), notice{
			kind: spendNearCap, path: "/agents",
			Summary: fmt.Sprintf("Today's spend on models has reached %d%% of the cap.", nearCapPercent),
		})
	})
}

// add does nothing for an id that it has had before.
func (s *Service) add(ctx context.Context, c *store.Change, id string, n notice) error {
	n.URL = s.PublicURL + n.path
	for _, d := range s.Destinations {
		if !d.wants(n) {
			continue
		}
		body, err := json.Marshal(n.as(d.Format))
		if err != nil {
			return err
		}
		row := store.AddNotificationParams{
			ID: "msg_" + id + "_" + d.Name, Destination: d.Name, Type: n.kind, Project: n.Project, Team: n.Team,
			Summary: n.Summary, Link: n.path, Body: string(body),
		}
		added, err := c.AddNotification(ctx, row)
		if err != nil {
			return err
		}
		if added > 0 {
			c.Emit(&registryv1.DeliveryDue{Id: row.ID})
		}
	}
	return nil
}

// slackText keeps a name from becoming a link or a mention.
var slackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func (n notice) as(format string) map[string]any {
	if format == slack {
		return map[string]any{"text": slackText.Replace(n.Summary) + " <" + slackText.Replace(n.URL) + "|Open in Shipyard>"}
	}
	return map[string]any{"type": n.kind, "timestamp": time.Now().UTC().Format(time.RFC3339), "data": n}
}
