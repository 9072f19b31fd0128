package notify

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"

	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
	"github.com/shipyard-dev/shipyard/services/registry/internal/registrytest"
)

func TestBadDestinationsAreRefusedWithoutTheirSecrets(t *testing.T) {
	for text, want := range map[string]string{
		`[{name: a, url: "http://hooks.test/hidden", format: slack}]`:                      "https",
		`[{name: a, url: "https://hooks.test/hidden"}]`:                                    "secret must be",
		`[{name: a, url: "https://hooks.test", secret: hidden}]`:                           "secret must be",
		`[{name: a, url: "https://hooks.test", format: slack, events: [approval.waitng]}]`: "did you mean",
		`[{name: a, url: "https://hooks.test", format: slack, projects: hidden}]`:          "only the fields",
		`https://hooks.test/hidden`:                                                        "YAML list",
		"[]\n---\n[{name: hidden}]":                                                        "one YAML list",
	} {
		_, err := ParseConfig(text, "https://yard.test")
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%s gives %v, want %q", text, err, want)
		}
	}
}

func TestANameStaysTextInSlack(t *testing.T) {
	if text := (notice{Summary: "<!channel> & co"}).as(slack)["text"].(string); !strings.HasPrefix(
		text,
		"&lt;!channel&gt; &amp;",
	) {
		t.Error(text)
	}
}

// router is a stand-in that has spent this much of a cap of 100.
type router struct {
	modelv1.ModelRouterServiceClient
	spent int64
}

func (r router) GetSpend(context.Context, *modelv1.GetSpendRequest, ...grpc.CallOption) (*modelv1.GetSpendResponse, error) {
	return &modelv1.GetSpendResponse{Spend: &modelv1.Spend{SpentNanoUsd: r.spent, CapNanoUsd: 100}}, nil
}

func TestSpendIsToldOnceAndTriesEnd(t *testing.T) {
	w := registrytest.New(t)
	var requests atomic.Int32
	down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.WriteHeader(http.StatusBadGateway)
	}))
	defer down.Close()
	cfg, err := ParseConfig(`[{name: chat, format: slack, url: "`+down.URL+`"}]`, "https://yard.test")
	registrytest.Must(t, err)
	s := &Service{Config: cfg, Store: w.Store}
	event := &registryv1.DeliveryDue{}
	failed := func(team string) []*registryv1.Delivery {
		page, err := s.ListFailedDeliveries(registrytest.As(t, team), &registryv1.ListFailedDeliveriesRequest{})
		registrytest.Must(t, err)
		return page.GetDeliveries()
	}
	for _, step := range []struct{ spent, sent int32 }{{79, 0}, {80, 1}, {95, 1}} {
		s.Router, event.Id = router{spent: int64(step.spent)}, "msg_spend_"+today()+"_100_chat"
		registrytest.Must(t, s.WatchSpend(t.Context()))
		registrytest.Must(t, s.OnDeliveryDue(t.Context(), event, bus.Delivery{}))
		if requests.Load() != step.sent {
			t.Fatalf("at %d%%, %d were sent", step.spent, requests.Load())
		}
	}
	for range waits {
		if failed("")[0].GetNextTryAt() == nil {
			t.Fatal("it gave up early")
		}
		_, err := s.RetryDelivery(registrytest.As(t, ""), &registryv1.RetryDeliveryRequest{Id: event.GetId()})
		registrytest.Must(t, err)
		registrytest.Must(t, s.OnDeliveryDue(t.Context(), event, bus.Delivery{}))
	}
	if last := failed("")[0]; last.GetTries() != 8 || last.GetNextTryAt() != nil || len(failed("retail")) > 0 {
		t.Errorf("it ended as %v, and a team sees %v", last, failed("retail"))
	}
}
