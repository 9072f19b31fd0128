package signin

import (
	"strings"
	"testing"

	"github.com/shipyard-dev/shipyard/e2e/internal/harness"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// testNotifications counts on the parts before it, for a verdict and for an unknown outcome.
func (c *company) testNotifications(t *testing.T) {
	call := c.ask(t, harness.AdminToken, "secret-account")
	_, err := c.live.Exec(t.Context(), "alter table credits drop amount")
	must(t, err)
	for _, text := range []string{"approval.waiting", c.public + "/approvals/" + call, "call.unknown", "version.stopped"} {
		eventually(t, "a webhook says "+text, func() bool { return strings.Contains(c.at("/hook"), text) })
	}
	eventually(t, "the verdict is tried again", func() bool { return strings.Count(c.at("/hook"), "desk v1 is PASSED") == 2 })
	eventually(t, "Slack has the link", func() bool { return strings.Contains(c.at("/slack"), call+"|Open in Shipyard") })
	if out, err := node("verify.js", webhookSecret, c.at("/hook")).CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
	for _, private := range []string{"secret-account", "987654", "corp.test", "credits"} {
		if strings.Contains(c.at("/hook")+c.at("/slack"), private) {
			t.Errorf("a notification holds %s", private)
		}
	}
	if strings.Contains(c.at("/slack"), "verdict") || c.at("/shop") != "null" || c.at("/elsewhere") != "null" {
		t.Errorf("something went where it should not: %s %s %s", c.at("/slack"), c.at("/shop"), c.at("/elsewhere"))
	}
}

func (c *company) testFailedDeliveries(t *testing.T) {
	bob, api := newBrowser("bob"), c.API(t, harness.AdminToken)
	_, page := bob.open(t, c.public+"/signin/start?next=%2Fnotifications")
	if wantText(t, page, "unknown outcome", "It answered 307"); strings.Contains(page, "secret-path") {
		t.Error("the page shows a destination's address")
	}
	failed, err := api.ListFailedDeliveries(t.Context(), &registryv1.ListFailedDeliveriesRequest{})
	if must(t, err); len(failed.GetDeliveries()) != 1 {
		t.Fatalf("these failed: %v", failed)
	}
	c.mu.Lock()
	c.mended = true
	c.mu.Unlock()
	_, err = api.RetryDelivery(t.Context(), &registryv1.RetryDeliveryRequest{Id: failed.GetDeliveries()[0].GetId()})
	must(t, err)
	eventually(t, "it arrives", func() bool {
		_, page := bob.open(t, c.public+"/notifications")
		return strings.Contains(page, "No delivery is failing")
	})
}
