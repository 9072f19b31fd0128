package observe

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/shipyard-dev/shipyard/pkg/api/access"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

const gaugeLimit = 3 * time.Second

// Metrics are one process's.
type Metrics struct {
	registry      *prometheus.Registry
	calls, events *prometheus.HistogramVec
	tokens, cost  *prometheus.CounterVec
}

func newMetrics() *Metrics {
	m := &Metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with, seconds := promauto.With(m.registry), prometheus.ExponentialBuckets(0.001, 4, 10)
	m.calls = with.NewHistogramVec(
		prometheus.HistogramOpts{Name: "shipyard_call_seconds", Help: "gRPC calls that were answered.", Buckets: seconds},
		[]string{"method", "code"},
	)
	m.events = with.NewHistogramVec(
		prometheus.HistogramOpts{Name: "shipyard_event_seconds", Help: "Events that were handled.", Buckets: seconds},
		[]string{"kind", "outcome"},
	)
	m.tokens = with.NewCounterVec(
		prometheus.CounterOpts{Name: "shipyard_model_tokens_total", Help: "Tokens of answered chat calls."},
		[]string{"model", "type"},
	)
	m.cost = with.NewCounterVec(
		prometheus.CounterOpts{Name: "shipyard_model_cost_usd_total", Help: "The cost of answered chat calls."},
		[]string{"model"},
	)
	return m
}

// Handler answers in Prometheus's format. A gauge that cannot be read is left out.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
}

func (m *Metrics) call(method string, err error, start time.Time) {
	m.calls.WithLabelValues(strings.TrimPrefix(method, "/"), status.Code(err).String()).Observe(time.Since(start).Seconds())
}

// Unary is an interceptor that counts calls, and a model's tokens and cost.
func (m *Metrics) Unary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	start := time.Now()
	response, err := handle(ctx, request)
	m.call(info.FullMethod, err, start)
	if chat, ok := response.(*modelv1.ChatResponse); ok && err == nil {
		m.tokens.WithLabelValues(chat.GetModel(), "input").Add(float64(max(0, chat.GetUsage().GetInputTokens())))
		m.tokens.WithLabelValues(chat.GetModel(), "output").Add(float64(max(0, chat.GetUsage().GetOutputTokens())))
		m.cost.WithLabelValues(chat.GetModel()).Add(float64(max(0, chat.GetUsage().GetCostNanoUsd())) / 1e9)
	}
	return response, err
}

// Stream is an interceptor that counts streams.
func (m *Metrics) Stream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	start := time.Now()
	err := handle(server, stream)
	// The front takes any name for a method, and a stranger must not be able to add labels.
	if server != nil || access.Rules[info.FullMethod] != "" {
		m.call(info.FullMethod, err, start)
	}
	return err
}

func (m *Metrics) event(kind string, err error, start time.Time) {
	outcome := "done"
	if err != nil {
		outcome = "failed"
	}
	m.events.WithLabelValues(kind, outcome).Observe(time.Since(start).Seconds())
}

// A Gauge is one figure of a reading.
type Gauge struct {
	Name, Help string
	Value      int64
}

// Watch takes a reading at each scrape. It does nothing on nil Metrics.
func (m *Metrics) Watch(read func(context.Context) []Gauge) {
	if m != nil {
		m.registry.MustRegister(reading(read))
	}
}

type reading func(context.Context) []Gauge

// Describe says nothing, so that registering takes no reading.
func (reading) Describe(chan<- *prometheus.Desc) {}

func (read reading) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), gaugeLimit)
	defer cancel()
	for _, gauge := range read(ctx) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(gauge.Name, gauge.Help, nil, nil), prometheus.GaugeValue, float64(gauge.Value))
	}
}
