package observe

import (
	"context"
	"log/slog"
	"os"

	"go.opentelemetry.io/otel/trace"
)

// Log sends the log to standard error. SHIPYARD_LOG and SHIPYARD_LOG_FORMAT replace the given level and format.
func Log(level slog.Level, format string, attributes ...slog.Attr) {
	_ = level.UnmarshalText([]byte(os.Getenv("SHIPYARD_LOG"))) // Any other word leaves the level.
	options := &slog.HandlerOptions{Level: level}
	var handler slog.Handler = slog.NewTextHandler(os.Stderr, options)
	if wanted := os.Getenv("SHIPYARD_LOG_FORMAT"); wanted == "json" || wanted == "" && format == "json" {
		handler = slog.NewJSONHandler(os.Stderr, options)
	}
	slog.SetDefault(slog.New(traced{handler.WithAttrs(attributes)}))
}

// traced adds the trace that a line belongs to.
type traced struct{ slog.Handler }

func (t traced) Handle(ctx context.Context, record slog.Record) error {
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		record.AddAttrs(slog.String("trace_id", span.TraceID().String()), slog.String("span_id", span.SpanID().String()))
	}
	return t.Handler.Handle(ctx, record)
}
