//go:build unix

package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/testkit/chaos/check"
)

// script is a job's body. It tells the receiver how to answer.
type script struct {
	Job int    `json:"job"`
	Key string `json:"key,omitempty"`
	// Fails is how many attempts get a 500. The later ones get Status.
	Fails   int           `json:"fails,omitempty"`
	Status  int           `json:"status"`
	Work    time.Duration `json:"work,omitempty"`
	Padding string        `json:"padding,omitempty"`
}

// refusals are the faults that only change the status.
var refusals = map[check.Kind]int{check.Outage: http.StatusGatewayTimeout, check.Throttle: http.StatusTooManyRequests}

// receiver serves all the targets, and keeps their log.
type receiver struct {
	t         testing.TB
	clock     clock
	server    *httptest.Server
	endpoints map[string]*endpoint
	requests  journal[check.Request]
	// answered offers each request that has just ended to whoever is waiting for one.
	answered chan check.Request
	// hurry is closed when the round's last job has been enqueued. Long work then ends at once.
	hurry chan struct{}
}

// endpoint is one target's part of the receiver.
type endpoint struct {
	// busy is held by the fault that it suffers.
	busy    sync.Mutex
	trouble atomic.Pointer[trouble]
	// sabotaged counts the open requests that a fault has caught.
	sabotaged atomic.Int64
}

func newReceiver(t testing.TB, clock clock) *receiver {
	rc := &receiver{t: t, clock: clock, endpoints: map[string]*endpoint{}, answered: make(chan check.Request)}
	rc.hurry = make(chan struct{})
	for _, target := range targets {
		rc.endpoints[target.Name] = new(endpoint)
	}
	rc.server = httptest.NewServer(rc)
	t.Cleanup(rc.server.Close)
	return rc
}

func (rc *receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start := rc.clock.now()
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // The sender left before the job had arrived.
	}
	entry, s, err := readRequest(r.Header, body)
	endpoint := rc.endpoints[entry.Target]
	if err != nil || endpoint == nil {
		rc.t.Errorf("a request to %q is none that was enqueued: %v: %.200s", entry.Target, err, body)
		return
	}
	entry.Start = start
	entry.Sabotage = endpoint.trouble.Load().sabotage()
	if entry.Sabotage != "" {
		endpoint.sabotaged.Add(1)
		defer endpoint.sabotaged.Add(-1)
	}

	status := s.Status
	if entry.Attempt <= s.Fails {
		status = http.StatusInternalServerError
	}
	if refusal, ok := refusals[entry.Sabotage]; ok {
		status = refusal
	}
	switch entry.Sabotage {
	case check.Reset:
		defer reset(w)
	case check.Hang:
		<-r.Context().Done()
	case check.Drip:
		entry.Status = status
		drip(r.Context(), w, status)
	default:
		if rc.work(r.Context(), s.Work) {
			entry.Status = status
			w.WriteHeader(status)
		}
	}
	// The answer leaves only when we return, so the sender's slot is still taken.
	entry.End, entry.Abandoned = rc.clock.now(), r.Context().Err() != nil
	rc.requests.add(entry)
	select {
	case rc.answered <- entry:
	default:
	}
}

// work reports whether the sender stayed to the end.
func (rc *receiver) work(ctx context.Context, length time.Duration) bool {
	var hurry chan struct{}
	if length > longWork {
		hurry = rc.hurry
	}
	select {
	case <-ctx.Done():
		return false
	case <-hurry:
	case <-time.After(length):
	}
	return true
}

func readRequest(header http.Header, body []byte) (entry check.Request, s script, err error) {
	entry.ID, entry.Target = header.Get("Webhook-Id"), header.Get("Sluice-Target")
	var errs [3]error
	errs[0] = json.Unmarshal(body, &s)
	entry.Job, entry.Key = s.Job, s.Key
	entry.Attempt, errs[1] = strconv.Atoi(header.Get("Sluice-Attempt"))
	entry.Sender, entry.Loaded, errs[2] = readStamp(header.Get(stampHeader))
	return entry, s, errors.Join(errs[:]...)
}

func reset(w http.ResponseWriter) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler) // Anything but a 200.
	}
	_ = conn.(*net.TCPConn).SetLinger(0) // If this fails, the connection just closes.
	conn.Close()
}

// drip sends the status at once, and then a body that never ends.
func drip(ctx context.Context, w http.ResponseWriter, status int) {
	w.WriteHeader(status)
	for {
		// A failed write ends ctx.
		_, _ = io.WriteString(w, ".")
		_ = http.NewResponseController(w).Flush()
		if db.Sleep(ctx, 100*time.Millisecond) != nil {
			return
		}
	}
}
