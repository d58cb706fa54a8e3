package api

import (
	"context"
	"net/http"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/base/tracing"
	"github.com/sluice/sluice/internal/job"
)

// storeTraced enqueues the jobs with the request's trace headers, or with tracing on, with those of the enqueue's own span.
// W3C Trace Context says to ignore headers that are not valid.
func (s *Server) storeTraced(r *http.Request, with *job.Enqueuer, by access.Caller, request *job.Request) (receipts []job.Receipt, err error) {
	parent := r.Header.Get("Traceparent")
	if parent != "" || s.Tracer != nil {
		traced := tracing.Headers{Parent: parent, State: strings.Join(r.Header.Values("Tracestate"), ",")}.Context()
		if s.Tracer != nil {
			var span trace.Span
			traced, span = s.Tracer.Start(traced, "enqueue", trace.WithSpanKind(trace.SpanKindServer))
			defer func() { endSpan(span, request, receipts, err) }()
		}
		carry(traced, request)
	}
	return with.Enqueue(r.Context(), by, request)
}

func carry(traced context.Context, request *job.Request) {
	headers := tracing.HeadersOf(traced)
	for i := range request.Jobs {
		request.Jobs[i].Traceparent, request.Jobs[i].Tracestate = job.Text(headers.Parent), job.Text(headers.State)
	}
}

// endSpan leaves out the text of an error, which may quote what was sent.
func endSpan(span trace.Span, request *job.Request, receipts []job.Receipt, err error) {
	span.SetAttributes(attribute.Int("sluice.jobs", len(request.Jobs)))
	switch kind := problem.KindOf(err); {
	case err != nil && kind != 0 && kind != problem.Busy:
		span.SetStatus(codes.Error, "refused")
	case err != nil:
		span.SetStatus(codes.Error, "the database did not store the jobs")
	case len(receipts) == 1:
		span.SetAttributes(attribute.String("sluice.job", receipts[0].ID))
	}
	span.End()
}
