package notify

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/store"
)

// waits has the time between one try and the next.
var waits = []time.Duration{
	2 * time.Second, 30 * time.Second, 5 * time.Minute, 30 * time.Minute, 2 * time.Hour, 6 * time.Hour, 12 * time.Hour,
}

// client follows no redirect, which would lead to an address that the operator did not set.
var client = &http.Client{
	Timeout:       10 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// OnDeliveryDue makes one try. The time of the next is kept in Postgres, since the stream may be lost before then.
func (s *Service) OnDeliveryDue(ctx context.Context, event *registryv1.DeliveryDue, _ bus.Delivery) error {
	row, err := s.Store.TakeNotification(ctx, event.GetId())
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	if err != nil {
		return err
	}
	end := store.EndNotificationTryParams{ID: row.ID, Tries: row.Tries}
	if err := s.send(ctx, row); err != nil {
		end.Failure = strings.ToValidUTF8(fmt.Sprintf("%.300s", err), "")
		slog.WarnContext(ctx, "a notification was not delivered", "to", row.Destination, "try", row.Tries, "error", end.Failure)
		if int(row.Tries) <= len(waits) {
			end.WaitSeconds = waits[row.Tries-1].Seconds()
		}
	}
	return s.Store.EndNotificationTry(ctx, end)
}

// send has neither the address nor the answer in its errors. Slack's address is its secret.
func (s *Service) send(ctx context.Context, row store.Notification) error {
	i := slices.IndexFunc(s.Destinations, func(d Destination) bool { return d.Name == row.Destination })
	if i < 0 {
		return errors.New("the destination is no longer in SHIPYARD_NOTIFY")
	}
	d := s.Destinations[i]
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, d.URL, strings.NewReader(row.Body))
	if err != nil {
		return errors.New("the destination's address is not valid")
	}
	request.Header.Set("Content-Type", "application/json")
	if len(d.key) > 0 {
		now := strconv.FormatInt(time.Now().Unix(), 10)
		mac := hmac.New(sha256.New, d.key)
		mac.Write([]byte(row.ID + "." + now + "." + row.Body))
		request.Header.Set("Webhook-Id", row.ID)
		request.Header.Set("Webhook-Timestamp", now)
		request.Header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	response, err := client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}

// QueueDue puts the deliveries whose time has come on the stream.
func (s *Service) QueueDue(ctx context.Context) error {
	return s.Store.Commit(ctx, func(c *store.Change) error {
		due, err := c.QueueNotifications(ctx)
		for _, id := range due {
			c.Emit(&registryv1.DeliveryDue{Id: id})
		}
		return err
	})
}
