// Package tracing makes OpenTelemetry spans. They hold names and counts, never a prompt, an argument or a row.
package tracing

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
)

// Scope names Shipyard's spans.
const Scope = "github.com/shipyard-dev/shipyard"

// Header carries a span to another process.
const Header = "traceparent"

// Start begins a span under the context's own. It costs nothing where there is none.
func Start(ctx context.Context, kind trace.SpanKind, operation, subject string) (context.Context, trace.Span) {
	parent := trace.SpanFromContext(ctx)
	if !parent.IsRecording() {
		return ctx, noop.Span{}
	}
	return parent.TracerProvider().Tracer(Scope).Start(ctx, strings.TrimSpace(operation+" "+subject), trace.WithSpanKind(kind),
		trace.WithAttributes(attribute.String("gen_ai.operation.name", operation)))
}

// Fail marks a span with the kind of its failure.
func Fail(span trace.Span, kind string) {
	span.SetAttributes(attribute.String("error.type", kind))
	span.SetStatus(codes.Error, kind)
}

// Parent spells the context's span for Header. It is empty if there is none.
func Parent(ctx context.Context) string {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[Header]
}

// Under continues the trace that Parent spelt.
func Under(ctx context.Context, parent string) context.Context {
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{Header: parent})
}
