package notify

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/paging"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

func toDelivery(row store.Notification) *registryv1.Delivery {
	return &registryv1.Delivery{
		Id: row.ID, Destination: row.Destination, Type: row.Type, Summary: row.Summary, Link: row.Link,
		CreatedAt: timestamppb.New(row.CreatedAt), Tries: row.Tries, Failure: row.Failure, NextTryAt: store.Timestamp(row.DueAt),
	}
}

// ListFailedDeliveries lists those within the token's scope, newest first.
func (s *Service) ListFailedDeliveries(
	ctx context.Context,
	request *registryv1.ListFailedDeliveriesRequest,
) (*registryv1.ListFailedDeliveriesResponse, error) {
	before, err := paging.Cursor(request, 0)
	if err != nil {
		return nil, err
	}
	token, response := access.From(ctx), &registryv1.ListFailedDeliveriesResponse{}
	for _, d := range s.Destinations {
		if access.Sees(token, cmp.Or(d.Project, token.GetProject()), cmp.Or(d.Team, token.GetTeam())) {
			response.Destinations = append(response.Destinations, d.Name)
		}
	}
	rows, err := s.Store.ListFailedNotifications(ctx, store.ListFailedNotificationsParams{
		Before: cmp.Or(before, math.MaxInt64), Project: token.GetProject(), Team: token.GetTeam(),
		PageSize: paging.Size(request) + 1,
	})
	response.Deliveries, response.NextPageToken = paging.Of(request, rows,
		func(row store.Notification) (*registryv1.Delivery, string) {
			return toDelivery(row), paging.Token(row.Place)
		})
	return response, err
}

// RetryDelivery asks for a try now, even if the tries are used up.
func (s *Service) RetryDelivery(
	ctx context.Context,
	request *registryv1.RetryDeliveryRequest,
) (*registryv1.RetryDeliveryResponse, error) {
	token, response := access.From(ctx), &registryv1.RetryDeliveryResponse{}
	return response, s.Store.Commit(ctx, func(c *store.Change) error {
		row, err := c.RetryNotification(ctx, request.GetId(), token.GetProject(), token.GetTeam())
		if errors.Is(err, pgx.ErrNoRows) {
			return status.Errorf(codes.NotFound, "there is no failed delivery %.100q; it may have arrived since", request.GetId())
		}
		response.Delivery = toDelivery(row)
		c.Emit(&registryv1.DeliveryDue{Id: row.ID})
		return err
	})
}
