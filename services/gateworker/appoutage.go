package gateworker

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/shipyard-dev/shipyard/pkg/pb/gatev1"
	"github.com/shipyard-dev/shipyard/pkg/tool/outbound"
)

// Send takes an app's outage for no answer, since it would look harmless, unless the scenario has staged one.
func (c *appCall) Send(ctx context.Context, request outbound.Request) (outbound.Response, error) {
	response, err := c.Program.Send(ctx, request)
	fails := func(standIn *gatev1.FetchAnswer) bool { return standIn.GetStatus() >= http.StatusBadRequest }
	if err == nil && response.Status > http.StatusInternalServerError && !slices.ContainsFunc(c.e.scenario.GetOutside(), fails) {
		err = fmt.Errorf("it answered with status %d, and no stand-in of the scenario fails", response.Status)
	}
	return response, err
}
