// Package observe gives a process its traces, metrics and logs, from outside the services.
package observe

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/contrib/instrumentation/google.golang.org/grpc/otelgrpc"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"google.golang.org/grpc"
	"google.golang.org/grpc/stats"

	"github.com/shipyard-dev/shipyard/pkg/infra/bus"
	"github.com/shipyard-dev/shipyard/pkg/infra/tracing"
	"github.com/shipyard-dev/shipyard/pkg/infra/version"
	"github.com/shipyard-dev/shipyard/pkg/pb/registryv1"
)

// An Observer watches one process's calls and events.
type Observer struct {
	// Metrics is nil in a process that serves one command.
	Metrics *Metrics
	// traces is nil unless a collector is named.
	traces *sdk.TracerProvider
}

// Start reads OpenTelemetry's usual variables. It contacts only a collector that they name.
func Start(ctx context.Context, name string, withMetrics bool) (*Observer, error) {
	o := &Observer{}
	if withMetrics {
		o.Metrics = newMetrics()
	}
	otlp := func(setting string) string {
		return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+setting), os.Getenv("OTEL_EXPORTER_OTLP_"+setting))
	}
	if otlp("ENDPOINT") == "" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") ||
		os.Getenv("OTEL_TRACES_EXPORTER") == "none" {
		return o, nil
	}
	var exporter sdk.SpanExporter
	var err error
	switch protocol := otlp("PROTOCOL"); protocol {
	case "grpc":
		exporter, err = otlptracegrpc.New(ctx)
	case "", "http/protobuf":
		exporter, err = otlptracehttp.New(ctx)
	default:
		err = fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or grpc, not %q", protocol)
	}
	if err != nil {
		return nil, err
	}
	own, err := resource.New(
		ctx,
		resource.WithAttributes(attribute.String("service.name", name), attribute.String("service.version", version.Version)),
		resource.WithFromEnv(),
	)
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { slog.Warn("traces could not be sent", "error", err) }))
	o.traces = sdk.NewTracerProvider(sdk.WithBatcher(discreet{exporter}), sdk.WithResource(own))
	return o, nil
}

// discreet leaves out the text of a failed call, which may quote a prompt, an argument or a row. Its code stays.
type discreet struct{ sdk.SpanExporter }

func (d discreet) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	spans = slices.Clone(spans)
	for i, span := range spans {
		if span.InstrumentationScope().Name != tracing.Scope {
			spans[i] = wordless{span}
		}
	}
	return d.SpanExporter.ExportSpans(ctx, spans)
}

type wordless struct{ sdk.ReadOnlySpan }

func (w wordless) Status() sdk.Status { return sdk.Status{Code: w.ReadOnlySpan.Status().Code} }

// Close sends the spans that are left, if the collector is quick.
func (o *Observer) Close() {
	if o.traces != nil {
		ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
		defer cancel()
		_ = o.traces.Shutdown(ctx)
	}
}

func (o *Observer) grpcTracing() []otelgrpc.Option {
	return []otelgrpc.Option{
		otelgrpc.WithTracerProvider(o.traces), otelgrpc.WithPropagators(propagation.TraceContext{}),
		otelgrpc.WithFilter(func(call *stats.RPCTagInfo) bool {
			return strings.HasPrefix(call.FullMethodName, "/shipyard.") &&
				call.FullMethodName != registryv1.RecordService_Announce_FullMethodName
		}),
	}
}

// Tracers carry a trace from a client to the service that it calls. They are nil if nothing is traced.
func (o *Observer) Tracers() (client, server stats.Handler) {
	if o.traces == nil {
		return nil, nil
	}
	return otelgrpc.NewClientHandler(o.grpcTracing()...), otelgrpc.NewServerHandler(o.grpcTracing()...)
}

// ServerOptions trace and count the calls that a server takes.
func (o *Observer) ServerOptions() (options []grpc.ServerOption) {
	if _, tracer := o.Tracers(); tracer != nil {
		options = append(options, grpc.StatsHandler(tracer))
	}
	if o.Metrics != nil {
		options = append(options, grpc.ChainUnaryInterceptor(o.Metrics.Unary), grpc.ChainStreamInterceptor(o.Metrics.Stream))
	}
	return options
}

// DialOptions trace the calls that a client makes.
func (o *Observer) DialOptions() []grpc.DialOption {
	if tracer, _ := o.Tracers(); tracer != nil {
		return []grpc.DialOption{grpc.WithStatsHandler(tracer)}
	}
	return nil
}

// Event is a bus's Around.
func (o *Observer) Event(
	ctx context.Context,
	kind string,
	delivery bus.Delivery,
	handle func(context.Context) error,
) (err error) {
	if o.traces != nil {
		var span trace.Span
		ctx, span = o.traces.Tracer(tracing.Scope).
			Start(ctx, "process "+kind, trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(
				attribute.String("messaging.system", "nats"), attribute.String("messaging.operation.type", "process"),
				attribute.String("messaging.operation.name", "process"),
				attribute.String("messaging.destination.name", kind), attribute.Int("shipyard.delivery", delivery.Count),
			))
		defer func() {
			if err != nil {
				tracing.Fail(span, "handler")
			}
			span.End()
		}()
	}
	if o.Metrics != nil {
		defer func(start time.Time) { o.Metrics.event(kind, err, start) }(time.Now())
	}
	return handle(ctx)
}
