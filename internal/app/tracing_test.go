package app_test

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	spans "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

// otlp receives spans by HTTP and by gRPC.
type otlp struct {
	collector.UnimplementedTraceServiceServer
	mu    sync.Mutex
	spans []*spans.Span
	text  string
}

func (o *otlp) Export(_ context.Context, r *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.text += r.String()
	for _, resource := range r.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			o.spans = append(o.spans, scope.Spans...)
		}
	}
	return &collector.ExportTraceServiceResponse{}, nil
}

func (o *otlp) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request collector.ExportTraceServiceRequest
	body, err := io.ReadAll(r.Body)
	if err != nil || r.URL.Path != "/v1/traces" || proto.Unmarshal(body, &request) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	_, _ = o.Export(r.Context(), &request) // It can't fail.
}

// await returns the span that a traceparent names.
func (o *otlp) await(t *testing.T, traceparent string) (span *spans.Span) {
	t.Helper()
	pgtest.Eventually(t, "the span "+traceparent, func() bool {
		o.mu.Lock()
		defer o.mu.Unlock()
		at := slices.IndexFunc(o.spans, func(s *spans.Span) bool { return header(s.TraceId, s.SpanId) == traceparent })
		if at >= 0 {
			span = o.spans[at]
		}
		return at >= 0
	})
	return span
}

func header(trace, span []byte) string {
	return "00-" + hex.EncodeToString(trace) + "-" + hex.EncodeToString(span) + "-01"
}

const callerSpan, callerState = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01", "vendor=a,other=b"

func TestSpansFollowAJobFromItsCallerToItsTarget(t *testing.T) {
	t.Parallel()
	o := new(otlp)
	byHTTP := httptest.NewServer(o)
	defer byHTTP.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	byGRPC := grpc.NewServer()
	collector.RegisterTraceServiceServer(byGRPC, o)
	go func() { _ = byGRPC.Serve(listener) }() // It ends with Stop.
	defer byGRPC.Stop()

	c := sluicetest.ExecOn(t, pgtest.Installed(t), "OTEL_EXPORTER_OTLP_ENDPOINT="+byHTTP.URL, "OTEL_BSP_SCHEDULE_DELAY=20")
	c.DispatcherProcess("OTEL_EXPORTER_OTLP_ENDPOINT=http://"+listener.Addr().String(), "OTEL_EXPORTER_OTLP_PROTOCOL=grpc",
		"OTEL_SERVICE_NAME=pusher", "OTEL_BSP_SCHEDULE_DELAY=20")
	r := sluicetest.NewReceiver(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Sluice-Attempt") == "1" {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	c.Target("t", r.URL+"/hush?key=hush", `"retry": {"max_backoff": "1ms"}`)
	c.Target("batch", r.URL, `"batch": {}`)
	enqueue := func(body string) sluicetest.Answer {
		return c.Call(202, "POST", "/v1/jobs", body, "Traceparent", callerSpan, "Tracestate", callerState)
	}
	id := sluicetest.Decode[job.Receipt](t, enqueue(`{"target": "t", "body": "hush"}`)).ID
	for i, d := range r.Await(2) {
		attempt := o.await(t, d.Header.Get("Traceparent"))
		stored := o.await(t, header(attempt.TraceId, attempt.ParentSpanId))
		got := fmt.Sprint(header(stored.TraceId, stored.ParentSpanId), " ", stored.Name, " ", attempt.Name, " ", attempt.Status.GetCode(), " ", d.Header["Tracestate"])
		want := callerSpan + " enqueue deliver " + []string{"STATUS_CODE_ERROR", "STATUS_CODE_UNSET"}[i] + " [" + callerState + "]"
		if got != want || !strings.Contains(attempt.String(), id) || !strings.Contains(stored.String(), id) {
			t.Errorf("attempt %d: got %s, want %s, and the job's id in %v and %v", i+1, got, want, stored, attempt)
		}
	}

	// A job from SQL names its span in a header.
	c.Execute(`select sluice.enqueue('t', max_attempts => 1, headers => '{"TraceParent": "` + callerSpan + `", "tracestate": "sql=1"}')`)
	d := r.Await(3)[2]
	if attempt := o.await(t, d.Header.Get("Traceparent")); header(attempt.TraceId, attempt.ParentSpanId) != callerSpan || d.Header.Get("Tracestate") != "sql=1" {
		t.Errorf("from SQL: got %v with %v", attempt, d.Header)
	}
	enqueue(`[{"target": "batch"}, {"target": "batch"}]`)
	d = r.Await(4)[3]
	links := o.await(t, d.Header.Get("Traceparent")[:53]+"01").Links
	if len(links) != 2 || o.await(t, header(links[0].TraceId, links[0].SpanId)).Name != "enqueue" || !strings.Contains(d.Body, `"tracestate":"`+callerState) {
		t.Errorf("a batch links to %v, and has %s", links, d.Body)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if !strings.Contains(o.text, `"sluice-api"`) || !strings.Contains(o.text, `"pusher"`) || strings.Contains(o.text, "hush") {
		t.Errorf("want both services, and no path or body: %s", o.text)
	}
}

func TestWithTracingOffTheHeadersTravelUnchanged(t *testing.T) {
	t.Parallel()
	off := []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:" + sluicetest.ReservePort(t), "OTEL_SDK_DISABLED=true"}
	c, r := sluicetest.New(t), sluicetest.NewReceiver(t, nil)
	c.Dispatcher(off...)
	c.Target("t", r.URL, "")
	long := "a=" + strings.Repeat("x", 250) + ",b=" + strings.Repeat("x", 250)
	const own = "00-11111111111111111111111111111111-1111111111111111-01"
	sent := 0
	for _, tt := range []struct{ job, parent, state, want string }{
		{`"on_success": "t"`, callerSpan, callerState, callerSpan + callerState},
		{`"body": 1`, callerSpan, long + ",c=" + strings.Repeat("x", 20), callerSpan + long},
		{`"body": 1`, callerSpan, "not a state", callerSpan},
		{`"body": 1`, "", callerState, ""},
		{`"headers": {"traceparent": "` + own + `"}`, callerSpan, callerState, own},
	} {
		c.Call(202, "POST", "/v1/jobs", `{"target": "t", `+tt.job+`}`, "Traceparent", tt.parent, "Tracestate", tt.state)
		c.AwaitDrained()
		for _, d := range r.Await(sent + 1)[sent:] {
			if got := d.Header.Get("Traceparent") + d.Header.Get("Tracestate"); got != tt.want {
				t.Errorf("%+v: got %s", tt, got)
			}
			sent++
		}
	}
}
