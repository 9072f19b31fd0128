package dashboard

import (
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/dashboard/internal/view"
)

func listDeliveries(v *pageRequest) error {
	request := &registryv1.ListFailedDeliveriesRequest{PageSize: pageSize, PageToken: v.get("page")}
	response, err := v.api.ListFailedDeliveries(v.ctx, request)
	if err != nil {
		return err
	}
	return v.show("notifications", "Notifications", view.Deliveries(response, v.pager(response.GetNextPageToken())))
}

func retryDelivery(v *pageRequest) error {
	_, err := v.api.RetryDelivery(v.ctx, &registryv1.RetryDeliveryRequest{Id: v.get("id")})
	return v.then("/notifications", err)
}
