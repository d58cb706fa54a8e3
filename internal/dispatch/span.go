package dispatch

import (
	"cmp"
	"context"
	"maps"
	"net/url"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/internal/base/tracing"
	"github.com/sluice/sluice/internal/dispatch/scheduler"
	"github.com/sluice/sluice/internal/push"
)

// mostLinks is the SDK's default limit.
const mostLinks = 128

// startSpan begins an attempt's span, and has r carry it. A job's is a child of its enqueue, and a batch's links to its jobs'.
// No attribute has a URL's path or query, which may hold a secret.
func (s *senders) startSpan(request *scheduler.Request, r *push.Request) trace.Span {
	attributes := []attribute.KeyValue{attribute.String("sluice.target", r.Target), attribute.String("http.request.method", r.Method)}
	if address, err := url.Parse(r.URL); err == nil {
		attributes = append(attributes, attribute.String("server.address", address.Hostname()))
	}
	parent := context.Background()
	var links []trace.Link
	if request.Target.Batch.On() {
		attributes = append(attributes, attribute.Int("sluice.jobs", len(request.Jobs)))
		for _, job := range request.Jobs[:min(len(request.Jobs), mostLinks)] {
			links = append(links, trace.LinkFromContext(job.Payload.Trace.Context()))
		}
	} else {
		attributes = append(attributes, attribute.String("sluice.job", r.JobID), attribute.Int("sluice.attempt", r.Attempt))
		parent = takeTrace(r).Context()
	}
	ctx, span := s.tracer.Start(parent, "deliver", trace.WithSpanKind(trace.SpanKindClient), trace.WithAttributes(attributes...),
		trace.WithLinks(links...))
	r.Trace = tracing.HeadersOf(ctx)
	return span
}

// takeTrace returns the span that r names. A job from SQL names it among its own headers, which would win over the attempt's.
func takeTrace(r *push.Request) tracing.Headers {
	var own tracing.Headers
	others := maps.Clone(r.JobHeaders)
	for name, value := range r.JobHeaders {
		switch strings.ToLower(name) {
		case "traceparent":
			own.Parent = value
			delete(others, name)
		case "tracestate":
			own.State = value
			delete(others, name)
		}
	}
	if own.Parent == "" {
		return r.Trace
	}
	r.JobHeaders = others
	return own
}

func endSpan(span trace.Span, result *push.Result) {
	if result.Status != 0 {
		span.SetAttributes(attribute.Int("http.response.status_code", result.Status))
	}
	if result.Status/100 != 2 || result.Rejected {
		span.SetStatus(codes.Error, cmp.Or(result.Error, "it answered "+strconv.Itoa(result.Status)))
	}
	span.End()
}
