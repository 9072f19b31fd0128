package dashboard

import (
	"cmp"
	"encoding/csv"
	"encoding/json"
	"net/http"
	"strconv"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/api/plainjson"
	"github.com/shipyard-dev/shipyard/pkg/infra/lazy"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/pkg/report/words"
	"github.com/shipyard-dev/shipyard/services/dashboard/internal/view"
)

// day reads a UTC date, and adds some days to it. It is nil for a field that is empty.
func (v *pageRequest) day(field string, later int) (*timestamppb.Timestamp, error) {
	if v.get(field) == "" {
		return nil, nil
	}
	day, err := time.Parse(time.DateOnly, v.get(field))
	if err != nil {
		return nil, mistakeIn(field, "a date is written as 2026-01-31, unlike %.50q", v.get(field))
	}
	return timestamppb.New(day.AddDate(0, 0, later)), nil
}

func (v *pageRequest) auditFilter() (*registryv1.ListAuditRequest, error) {
	since, sinceErr := v.day("from", 0)
	before, beforeErr := v.day("to", 1)
	return &registryv1.ListAuditRequest{
		Project: v.get("project"), Subject: v.get("subject"), Action: v.get("action"), Actor: v.get("actor"),
		RunId: v.get("run"), CallId: v.get("call"), Since: since, Before: before,
	}, cmp.Or(sinceErr, beforeErr)
}

func listAudit(v *pageRequest) error {
	request, err := v.auditFilter()
	if err != nil {
		return err
	}
	request.NewestFirst, request.PageSize, request.PageToken = true, pageSize, v.get("page")
	page, err := v.api.ListAudit(v.ctx, request)
	if err != nil {
		return err
	}
	return v.show("audit", "Audit", view.Audit(v.r.URL.Query(), page, v.pager(page.GetNextPageToken())))
}

// formula looks after semicolons too, where a spreadsheet in much of Europe begins a cell whatever the quotes say.
var formula = lazy.Regexp(`(^|;)([\pZ"]*[=+\-@＝＋－＠])`)

// asCell keeps a spreadsheet from taking a text for a formula, and a terminal from obeying it.
func asCell(text string) string {
	return formula().ReplaceAllString(words.Plain(text), "$1'$2")
}

// exportAudit sends page after page, the oldest first, so it holds one at a time.
func exportAudit(v *pageRequest) error {
	request, err := v.auditFilter()
	if err != nil {
		return err
	}
	format := v.get("as")
	kind := map[string]string{"csv": "text/csv; charset=utf-8", "jsonl": "application/x-ndjson"}[format]
	if request.PageSize = 1000; kind == "" {
		return status.Error(codes.InvalidArgument, "export as csv or jsonl")
	}
	page, err := v.api.ListAudit(v.ctx, request)
	if err != nil {
		return err
	}
	v.attach("shipyard-audit."+format, kind)
	sheet, lines := csv.NewWriter(v.w), json.NewEncoder(v.w)
	defer sheet.Flush()
	// A write fails only if the browser has gone, and the next page then does too.
	if format == "csv" {
		_ = sheet.Write(
			[]string{"sequence", "time", "actor", "action", "project", "team", "subject", "detail", "previous_hash", "hash"},
		)
	}
	for {
		for _, e := range page.GetEntries() {
			if format == "jsonl" {
				_ = lines.Encode(plainjson.Of(e))
				continue
			}
			_ = sheet.Write([]string{
				strconv.FormatInt(e.GetSequence(), 10), e.GetTime().AsTime().Format(time.RFC3339Nano), asCell(e.GetActor()),
				asCell(e.GetAction()), asCell(e.GetProject()),
				asCell(e.GetTeam()), asCell(e.GetSubject()), asCell(e.GetDetailJson()), e.GetPreviousHash(), e.GetHash(),
			})
		}
		if request.PageToken = page.GetNextPageToken(); request.GetPageToken() == "" {
			return nil
		}
		if page, err = v.api.ListAudit(v.ctx, request); err != nil {
			panic(http.ErrAbortHandler) // A part must not download as though it were the whole.
		}
	}
}
