package report

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/api/plainjson"
	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/report/reportjson"
)

// table lines its columns up. With no rows it says what to do instead.
func table[Row any](p *Printer, empty, heading string, rows []Row, cells func(Row) []string) {
	if len(rows) == 0 {
		p.Line("%s", empty)
		return
	}
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.ReplaceAll(heading, " ", "\t"))
	for _, row := range rows {
		line := cells(row)
		for i, cell := range line {
			line[i] = plain(cell)
		}
		fmt.Fprintln(w, strings.Join(line, "\t"))
	}
	_ = w.Flush() // It writes to memory.
	for line := range strings.Lines(text.String()) {
		p.write(strings.TrimRight(line, " \n") + "\n")
	}
}

func when(t *timestamppb.Timestamp) string { return t.AsTime().Local().Format(time.DateTime) }

func versionName(number int32) string {
	if number == 0 {
		return "-"
	}
	return fmt.Sprint("v", number)
}

func agentNotes(agent *registryv1.Agent) (notes []string) {
	if agent.GetRefusal() != "" {
		notes = append(notes, "not served: "+agent.GetRefusal())
	}
	if agent.GetSandbox() {
		notes = append(notes, "sandbox")
	}
	if items := agent.GetOutOfDate(); len(items) > 0 {
		notes = append(notes, "out of date: "+strings.Join(items, ", "))
	}
	for _, drift := range agent.GetDrift() {
		notes = append(notes, "drift: "+drift)
	}
	return notes
}

// Agents lists agents.
func (p *Printer) Agents(agents []*registryv1.Agent) {
	table(
		p,
		"No agent has been deployed. In a project's folder, run: shipyard deploy NAME",
		"PROJECT AGENT TEAM LIVE LATEST NOTES",
		agents,
		func(a *registryv1.Agent) []string {
			outcome := cmp.Or(plainjson.Enum(a.GetLatest().GetVerdict()), plainjson.Enum(a.GetLatest().GetState()))
			latest := strings.TrimSpace(versionName(a.GetLatest().GetNumber()) + " " + outcome)
			notes := agentNotes(a)
			if v := a.GetLatest(); v.GetVerdict() == gatev1.Verdict_VERDICT_PASSED && v.GetNumber() != a.GetLiveVersion() {
				notes = append(notes, versionName(v.GetNumber())+" is "+plainjson.Enum(v.GetState()))
			}
			return []string{
				a.GetProject(),
				a.GetName(),
				cmp.Or(a.GetTeam(), "-"),
				versionName(a.GetLiveVersion()),
				latest,
				strings.Join(notes, "; "),
			}
		},
	)
}

// Versions lists an agent's history.
func (p *Printer) Versions(all *registryv1.ListVersionsResponse) {
	table(
		p,
		"It has not been deployed.",
		"VERSION STATE VERDICT PASS-RATE COST/ATTEMPT LATENCY MODEL BY AT NOTES",
		all.GetVersions(),
		func(v *registryv1.Version) []string {
			notes := strings.TrimPrefix(strings.Join(append([]string{v.GetReason()}, v.GetWarnings()...), "; "), "; ")
			return []string{
				versionName(v.GetNumber()), strings.Replace(plainjson.Enum(v.GetState()), "live", "LIVE", 1),
				cmp.Or(plainjson.Enum(v.GetVerdict()), "-"),
				reportjson.PassRate.Spell(v.GetSummary()), reportjson.CostPerAttempt.Spell(v.GetSummary()),
				reportjson.Latency.Spell(v.GetSummary()),
				strings.Join(v.GetModels(), ", "), v.GetCreatedBy(), when(v.GetCreatedAt()), clip(notes, 200),
			}
		},
	)
	for _, note := range agentNotes(all.GetAgent()) {
		p.Line("%s: %s", versionName(all.GetAgent().GetLiveVersion()), yellow(note))
	}
	p.trend(reportjson.TrendOf(all.GetVersions()))
}

// Differences shows a diff between versions.
func (p *Printer) Differences(differences []*registryv1.Difference) {
	if len(differences) == 0 {
		p.Line("The two versions do not differ.")
	}
	for _, difference := range differences {
		p.Line("%s %s", bold(difference.GetChange()), bold(difference.GetItem()))
		for line := range strings.Lines(difference.GetDiff()) {
			colour := map[byte]func(string) style{'+': green, '-': red}[line[0]]
			if colour == nil {
				colour = dim
			}
			p.Line("  %s", colour(strings.TrimSuffix(line, "\n")))
		}
	}
}

// Tokens lists tokens.
func (p *Printer) Tokens(tokens []*registryv1.Token) {
	table(p, "There are no tokens.", "ID NAME ROLES PROJECT TEAM CALLER STATE", tokens, func(t *registryv1.Token) []string {
		caller, state := cmp.Or(t.GetCallerJson(), "-"), "in use"
		if t.GetSpeaksForCallers() {
			caller = "any"
		}
		switch {
		case t.GetRevokedAt() != nil:
			state = "revoked " + when(t.GetRevokedAt())
		case access.Expired(t):
			state = "expired " + when(t.GetExpiresAt())
		case t.GetExpiresAt() != nil:
			state += " until " + when(t.GetExpiresAt())
		}
		return []string{
			t.GetId(),
			t.GetName(),
			strings.Join(t.GetRoles(), ","),
			cmp.Or(t.GetProject(), "any"),
			cmp.Or(t.GetTeam(), "any"),
			caller,
			state,
		}
	})
}

// Audit lists entries.
func (p *Printer) Audit(entries []*registryv1.AuditRecorded) {
	table(p, "No entry matches.", "# AT WHO ACTION SUBJECT DETAIL", entries, func(e *registryv1.AuditRecorded) []string {
		return []string{
			fmt.Sprint(e.GetSequence()),
			when(e.GetTime()),
			e.GetActor(),
			e.GetAction(),
			e.GetSubject(),
			e.GetDetailJson(),
		}
	})
}
