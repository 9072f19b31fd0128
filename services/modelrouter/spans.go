package modelrouter

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/shipyard-dev/shipyard/pkg/infra/tracing"
	"github.com/shipyard-dev/shipyard/pkg/pb/modelv1"
)

// startSpan follows OpenTelemetry's GenAI conventions. The span counts what usage gains until it ends.
func startSpan(ctx context.Context, operation, model string, usage *modelv1.Usage) (_ context.Context, end func(failed bool)) {
	provider, name, _ := strings.Cut(model, "/")
	if provider == "google" {
		provider = "gcp.gemini"
	}
	input, output := usage.GetInputTokens(), usage.GetOutputTokens()
	ctx, span := tracing.Start(ctx, trace.SpanKindClient, operation, name)
	return ctx, func(failed bool) {
		span.SetAttributes(
			attribute.String("gen_ai.provider.name", provider), attribute.String("gen_ai.request.model", name),
			attribute.Int64("gen_ai.usage.input_tokens", usage.GetInputTokens()-input),
			attribute.Int64("gen_ai.usage.output_tokens", usage.GetOutputTokens()-output),
		)
		if failed {
			tracing.Fail(span, "model")
		}
		span.End()
	}
}
