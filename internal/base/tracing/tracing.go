// Package tracing sends spans by OpenTelemetry's SDK, which reads the standard OTEL_* variables, and carries W3C's trace headers.
package tracing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

const (
	// flushTimeout fits between a shutdown's grace and the platform's kill.
	flushTimeout = 400 * time.Millisecond
	// maxState is how much of a tracestate W3C asks everyone to pass on. Each job of a batch stores a copy.
	maxState = 512
)

// Settings are the variables that say whether and how spans are sent. The SDK reads the others itself.
type Settings struct {
	Disabled       string `env:"OTEL_SDK_DISABLED"`
	Exporter       string `env:"OTEL_TRACES_EXPORTER"`
	Endpoint       string `env:"OTEL_EXPORTER_OTLP_ENDPOINT"`
	TracesEndpoint string `env:"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"`
	Protocol       string `env:"OTEL_EXPORTER_OTLP_PROTOCOL"`
	TracesProtocol string `env:"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"`
}

// exporter returns nil if tracing is off.
func (s Settings) exporter(ctx context.Context) (sdk.SpanExporter, error) {
	kind, endpoint := strings.ToLower(s.Exporter), strings.ToLower(cmp.Or(s.TracesEndpoint, s.Endpoint))
	protocol := strings.ToLower(cmp.Or(s.TracesProtocol, s.Protocol, "http/protobuf"))
	switch {
	case strings.EqualFold(s.Disabled, "true"), kind == "none", kind+endpoint == "":
		return nil, nil
	case kind != "" && kind != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER: %q is not otlp or none", s.Exporter)
	case endpoint != "" && !strings.HasPrefix(endpoint, "http://") && !strings.HasPrefix(endpoint, "https://"):
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT: must begin with http:// or https://, such as http://collector:4318")
	case protocol == "grpc":
		return otlptracegrpc.New(ctx)
	case protocol == "http/protobuf":
		return otlptracehttp.New(ctx)
	}
	return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL: %q is not http/protobuf or grpc", protocol)
}

// Start returns the process's tracer, which is nil if tracing is off, and a function that sends the last spans.
// A platform may have set the variables for all its programs, so those that Sluice can't follow only cost a warning.
func Start(ctx context.Context, s Settings, service, version string, log *slog.Logger) (tracer trace.Tracer, stop func()) {
	exporter, err := s.exporter(ctx)
	if err != nil {
		log.Warn("sending no spans", "error", err)
	}
	if err != nil || exporter == nil {
		return nil, func() {}
	}
	var lastWarned atomic.Int64
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		if minute := time.Now().Unix() / 60; lastWarned.Swap(minute) != minute {
			log.Warn("could not send spans", "error", err)
		}
	}))
	// The provider reads the variables again, and reports what is wrong with them.
	identity, _ := resource.New(ctx, resource.WithTelemetrySDK(),
		resource.WithAttributes(attribute.String("service.name", service), attribute.String("service.version", version)), resource.WithFromEnv())
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(identity))
	return provider.Tracer("sluice"), func() {
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			log.Warn("could not send the last spans", "error", err)
		}
	}
}

// Headers are the values of traceparent and tracestate. Either may be empty.
type Headers struct{ Parent, State string }

// Context returns one whose span is the one that the headers name, if they are valid.
func (h Headers) Context() context.Context {
	return propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{"traceparent": h.Parent, "tracestate": h.State})
}

// HeadersOf returns the headers that name the context's span.
func HeadersOf(ctx context.Context) Headers {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	state := carrier["tracestate"]
	if len(state) > maxState {
		state = state[:max(0, strings.LastIndexByte(state[:maxState+1], ','))]
	}
	return Headers{carrier["traceparent"], state}
}
