package dispatch_test

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/limits"
	"github.com/sluice/sluice/internal/pgtest"
	"github.com/sluice/sluice/internal/sluicetest"
	"github.com/sluice/sluice/internal/target"
)

type shownTarget struct {
	Name   string
	Status target.Status
}

func statusOf(t *testing.T, c *sluicetest.Cluster) target.Status {
	return sluicetest.Decode[shownTarget](t, c.Call(200, "GET", "/v1/targets/t", "")).Status
}

// awaitState waits until the target "t" is in a state, and checks that the list finds it, alone, by that.
func awaitState(t *testing.T, c *sluicetest.Cluster, state string) (s target.Status) {
	t.Helper()
	pgtest.Eventually(t, "the target to be "+state, func() bool {
		s = statusOf(t, c)
		return s.State == state
	})
	if state != "active" {
		list := sluicetest.Decode[struct{ Items []shownTarget }](t, c.Call(200, "GET", "/v1/targets?status="+state, "")).Items
		if len(list) != 1 || list[0].Name != "t" || strings.Contains(c.Call(200, "GET", "/v1/targets?status=active", "").Body, `"t"`) {
			t.Fatalf("the targets that are %s: %v", state, list)
		}
	}
	return s
}

// pushBack answers the jobs that ask for it with Retry-After, once.
func pushBack(code int, seconds string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if number(r.Header) == -1 && r.Header.Get("Sluice-Attempt") == "1" {
			w.Header().Set("Retry-After", seconds)
			w.WriteHeader(code)
		}
	}
}

func TestRetryAfterHoldsTheWholeTargetOnEveryDispatcher(t *testing.T) {
	for _, code := range []int{429, 503} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			c, r := setup(t, "", pushBack(code, "3"))
			startDispatchers(c, 3)
			c.Enqueue(`{"target": "t", "headers": {"N": "-1"}}`)
			asked := r.Await(1)[0].At
			s := awaitState(t, c, "held")
			if !strings.Contains(*s.Reason, fmt.Sprint(code)) || s.Until.Before(asked.Add(3*time.Second)) {
				t.Errorf("held until %v because %s", s.Until, *s.Reason)
			}
			c.EnqueueMany(100, func(i int) string { return keyed(fmt.Sprint(i%3), i) })
			c.Dispatcher()
			c.AwaitDrained()
			if waited := r.Deliveries()[1].At.Sub(asked); waited < 3*time.Second {
				t.Errorf("the next request came after %v", waited)
			}
			awaitState(t, c, "active")
		})
	}
}

func TestRetryAfterHoldsOnlyTheJobsKeyAndResumeEndsThat(t *testing.T) {
	c, r := setup(t, "", pushBack(429, "86400"))
	startDispatchers(c, 3)
	c.Enqueue(keyed("busy", -1))
	c.AwaitCount(1, "select count(*) from sluice.marks where until between now() + interval '4 min' and now() + interval '5 min'")
	held := c.EnqueueMany(30, func(i int) string { return keyed("busy", i) })
	c.Dispatcher()
	c.EnqueueMany(300, func(i int) string { return keyed([]string{"", "other"}[i%2], i) })
	c.AwaitCount(300, "select count(*) from sluice.finished")
	if n := len(byKey(r.Deliveries())["busy"]); n != 1 || statusOf(t, c).State != "active" {
		t.Fatalf("the held key has had %d requests, and the target is %s", n, statusOf(t, c).State)
	}
	c.Call(200, "POST", "/v1/targets/t/resume", "")
	for _, id := range held {
		c.Await(id, "succeeded")
	}
}

// switchable answers with its status, slowly enough for requests to overlap.
type switchable struct{ status atomic.Int64 }

func (s *switchable) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	time.Sleep(5 * time.Millisecond)
	w.WriteHeader(int(s.status.Load()))
}

func failing(status int64) *switchable {
	s := new(switchable)
	s.status.Store(status)
	return s
}

func TestAnOutageStopsDeliveriesUsesNoAttemptsAndEndsByAProbe(t *testing.T) {
	for _, concurrency := range []string{"12", `"unlimited"`} {
		t.Run(concurrency, func(t *testing.T) {
			answers := failing(502)
			c, r := setup(t, `"retry": {"max_attempts": 2, "min_backoff": "3s"}, "concurrency": `+concurrency, answers.ServeHTTP)
			startDispatchers(c, 3)
			c.EnqueueMany(200, plain)
			s := awaitState(t, c, "down")
			if *s.Reason != "it answered 502" || time.Until(*s.Until) > time.Minute {
				t.Errorf("down because %s, with a probe at %v", *s.Reason, s.Until)
			}
			// Once the next probe has moved twice, every dispatcher has long stopped.
			for range 2 {
				last := *s.Until
				pgtest.Eventually(t, "a probe", func() bool { s = statusOf(t, c); return s.Until.After(last) })
			}
			before := len(r.Deliveries())
			probes := r.Await(before + 2)[before:]
			if len(probes) != 2 {
				t.Errorf("the probes were %v", probes)
			}
			expectRate(t, probes, 1, 1)
			if counted := c.Count("select count(*) from sluice.attempts where not interrupted"); counted > 3*limits.TripAfter {
				t.Errorf("%d attempts were counted", counted)
			}

			answers.status.Store(200)
			c.AwaitCount(200, "select count(*) from sluice.finished where state = 'succeeded'")
			awaitState(t, c, "active")
		})
	}
}

func TestTrafficRampsUpAfterAnOutage(t *testing.T) {
	var up atomic.Bool
	c, r := setup(t, `"concurrency": 60`, func(w http.ResponseWriter, r *http.Request) {
		if !up.Load() {
			w.WriteHeader(http.StatusGatewayTimeout)
			return
		}
		sluicetest.Hold(nil)(w, r)
	})
	startDispatchers(c, 3)
	c.EnqueueMany(200, plain)
	awaitState(t, c, "down")
	c.Call(200, "POST", "/v1/targets/t/pause", "")
	c.AwaitCount(0, "select count(*) from sluice.shares, jsonb_each(holders)")
	up.Store(true)
	resumed := time.Now()
	c.Call(200, "POST", "/v1/targets/t/resume", "")
	r.AwaitOpen(60)
	// Each dispatcher has 20 slots, which takes five doublings.
	if took := time.Since(resumed); took < 2500*time.Millisecond {
		t.Errorf("all slots were in use after %v", took)
	}
}

func TestAFewPoisonJobsOpenNoBreaker(t *testing.T) {
	c, r := setup(t, `"retry": {"max_attempts": 8, "max_backoff": "5ms"}`, failing(504).ServeHTTP)
	startDispatchers(c, 3)
	c.EnqueueMany(limits.TripAfter-1, plain)
	c.AwaitDrained()
	if n := len(r.Deliveries()); n != 8*(limits.TripAfter-1) || statusOf(t, c).State != "active" {
		t.Errorf("after %d requests the target is %s", n, statusOf(t, c).State)
	}
}

func TestErrorsOfTheApplicationAndABreakerThatIsOffStopNothing(t *testing.T) {
	for settings, code := range map[string]int64{`"breaker": true`: 500, `"breaker": false`: 503} {
		t.Run(settings, func(t *testing.T) {
			c, r := setup(t, settings+`, "retry": {"max_attempts": 1}`, failing(code).ServeHTTP)
			startDispatchers(c, 3)
			c.EnqueueMany(200, plain)
			if c.AwaitDrained(); len(r.Deliveries()) != 200 {
				t.Errorf("%d requests, want 200", len(r.Deliveries()))
			}
		})
	}
}

func TestJobsAreDeadOnceTheyHaveWaitedOutGiveUpAfter(t *testing.T) {
	c, r := setup(t, `"concurrency": 3, "breaker": {"give_up_after": "3s"}, "per_key": {"ordered": true}`, failing(503).ServeHTTP)
	startDispatchers(c, 3)
	later := c.Enqueue(`{"target": "t", "delay": "1h"}`)
	ids := c.EnqueueMany(500, func(i int) string { return keyed(fmt.Sprint(i%50), i) })
	c.AwaitCount(500, "select count(*) from sluice.finished where state = 'dead'")
	j := c.Job(ids[499])
	if len(j.Attempts) != 1 || !strings.HasPrefix(*j.Attempts[0].Error, "gave up: its target was down for 3s") ||
		j.FinishedAt.Sub(j.CreatedAt) < 3*time.Second {
		t.Errorf("the last job ended as %+v", j)
	}
	if n := len(r.Deliveries()); n > 100 || c.Job(later).State != "scheduled" {
		t.Errorf("%d requests were made, and the later job is %s", n, c.Job(later).State)
	}
}

func TestANewURLEndsAnOutage(t *testing.T) {
	c, r := setup(t, "", nil)
	c.Call(200, "PATCH", "/v1/targets/t", `{"url": "`+closedURL(t, r)+`"}`)
	startDispatchers(c, 3)
	c.EnqueueMany(100, plain)
	if s := awaitState(t, c, "down"); !strings.Contains(*s.Reason, "could not connect") {
		t.Errorf("down because %s", *s.Reason)
	}
	answer := c.Call(200, "PATCH", "/v1/targets/t", `{"url": "`+r.URL+`"}`)
	if state := sluicetest.Decode[shownTarget](t, answer).Status.State; state != "active" {
		t.Errorf("the moved target is %s", state)
	}
	c.AwaitCount(100, "select count(*) from sluice.finished where state = 'succeeded'")
}

// closedURL is a loopback port that refuses connections. It is the near end of one that is open, so no other test can take it.
func closedURL(t *testing.T, r *sluicetest.Receiver) string {
	conn, err := net.Dial("tcp", strings.TrimPrefix(r.URL, "http://"))
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	return "http://" + conn.LocalAddr().String()
}

// answerByN answers 504 to the jobs numbered 1, keeps those numbered 2 open, and leaves the others to next.
func answerByN(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch number(r.Header) {
		case 1:
			w.WriteHeader(http.StatusGatewayTimeout)
		case 2:
			sluicetest.Hold(nil)(w, r)
		default:
			next.ServeHTTP(w, r)
		}
	}
}

func TestARequestFromBeforeAnOutageHoldsUpNoProbe(t *testing.T) {
	answers := failing(502)
	c, r := setup(t, `"timeout": "1h"`, answerByN(answers))
	c.Dispatcher()
	c.Enqueue(keyed("", 2))
	r.AwaitOpen(1)
	c.EnqueueMany(50, plain)
	awaitState(t, c, "down")
	answers.status.Store(200)
	c.AwaitCount(50, "select count(*) from sluice.finished where state = 'succeeded'")
}

func TestProbesGetPastTheJobsThatOpenedTheBreaker(t *testing.T) {
	c, _ := setup(t, `"concurrency": 1, "retry": {"min_backoff": "1h"}`, answerByN(failing(200)))
	c.EnqueueMany(25, func(int) string { return `{"target": "t", "headers": {"N": "1"}}` })
	c.EnqueueMany(500, plain)
	c.Dispatcher().AwaitText("target is down")
	c.AwaitCount(500, "select count(*) from sluice.finished where state = 'succeeded'")
}

func TestNoJobIsGivenUpWithoutAFailedProbe(t *testing.T) {
	c, _ := setup(t, "", nil)
	c.EnqueueMany(200, plain)
	// No dispatcher has run since the target went down.
	_, err := c.DB.Exec(t.Context(), `update sluice.jobs set created_at = now() - interval '9 days';
		update sluice.shares set outage = json_build_object('since', now() - interval '9 days', 'next_probe', now() + interval '1 s')`)
	check(t, err)
	c.Dispatcher()
	c.AwaitCount(200, "select count(*) from sluice.finished where state = 'succeeded'")
}

func TestAHoldThatComesDuringShutdownIsStored(t *testing.T) {
	release := make(chan struct{})
	c, r := setup(t, "", func(w http.ResponseWriter, r *http.Request) {
		sluicetest.Hold(release)(w, r)
		pushBack(429, "120")(w, r)
	})
	d := c.Dispatcher("SLUICE_SHUTDOWN_GRACE=1m")
	c.Enqueue(keyed("", -1))
	r.AwaitOpen(1)
	d.Terminate()
	c.AwaitCount(1, "select count(*) from sluice.shares, jsonb_each(holders) h where h.value ->> 'want' = '0'")
	close(release)
	check(t, d.Wait())
	awaitState(t, c, "held")
}
