package servetest

import (
	"strings"

	"github.com/shipyard-dev/shipyard/pkg/serve"
	"github.com/shipyard-dev/shipyard/pkg/tool/toolcall"
)

// The disk is full for the first insert and the third. A sequence counts them, since it is never rolled back.
const fitfulDiskSQL = `create sequence inserts;
create function fill_at_times() returns trigger language plpgsql as $$ begin
  if nextval('inserts') in (1, 3) then raise disk_full; end if;
  return new;
end $$;
create trigger fill_at_times before insert on credits for each row
  when (new.note like '%second_preview%') execute function fill_at_times();
`

// secondPreviewFails has the first preview fail too. The approved run between them writes, and is rolled back.
func secondPreviewFails(w *world) {
	id := w.call("large", "pending").GetCallId()
	if preview := w.record(id).GetCall().GetPreview(); !strings.Contains(preview.GetReason(), "disk_full") {
		w.Fatalf("the first preview is %v", preview)
	}
	w.approveOn(id, w)
	w.wantRows("0")
	if call := w.record(id).GetCall(); call.GetState() != serve.Approved || call.GetPreview().GetNumber() != 1 {
		w.Fatalf("the outage used the approval up: %v", call)
	}

	_, err := w.elsewhere().engine().Resume(w.Context(), id, serve.Client{})
	w.must(err)
	w.wantRows("0")
	call := w.record(id).GetCall()
	if call.GetState() != serve.Pending || call.GetResult() != toolcall.AskedAgainMessage ||
		call.GetPreview().GetNumber() != 2 || len(call.GetPreview().GetRows().GetChanges()) != 1 {
		w.Fatalf("the approver is not asked again with the rows: %v", call)
	}

	w.approve(id)
	if w.wantRows("1"); w.record(id).GetCall().GetState() != serve.Done {
		w.Fatalf("the call is %v", w.record(id).GetCall())
	}
}
