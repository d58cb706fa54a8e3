package dispatch

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/base/dbtime"
	"github.com/sluice/sluice/internal/base/metrics"
	"github.com/sluice/sluice/internal/dispatch/scheduler"
	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/limits"
	"github.com/sluice/sluice/internal/push"
	"github.com/sluice/sluice/internal/push/cloudauth"
)

// keepSender is how long a sender waits for another request. A new one would have to grow its stack again.
const keepSender = 100 * time.Millisecond

// senders make the requests, each on a goroutine of its own, and pass the outcomes to the recorder.
type senders struct {
	client      *push.Client
	identity    *cloudauth.Identity
	recorder    *lease.Recorder
	tally       *tally
	responses   *responseMemory
	databaseNow func() dbtime.Time
	log         *slog.Logger

	idle    chan *scheduler.Request
	working sync.WaitGroup
}

// start hands a request to an idle sender or a new one. It doesn't block.
func (s *senders) start(ctx context.Context, request *scheduler.Request) {
	select {
	case s.idle <- request:
	default:
		s.working.Go(func() { s.work(ctx, request) })
	}
}

func (s *senders) work(ctx context.Context, request *scheduler.Request) {
	idle := time.NewTimer(keepSender)
	defer idle.Stop()
	for {
		for request != nil {
			request = s.send(ctx, request)
		}
		idle.Reset(keepSender)
		select {
		case request = <-s.idle:
		case <-idle.C:
			return
		}
	}
}

// send makes one request and has its outcome recorded. It returns the request that takes over its slot, if any.
func (s *senders) send(ctx context.Context, request *scheduler.Request) *scheduler.Request {
	callbacks := s.responses.forCallbacks(request.Target, request.Jobs[0].Payload)
	var result push.Result
	started := time.Now()
	if !request.Void() {
		metrics.SlotsInUse.Inc()
		result = s.attempt(ctx, request, callbacks)
		metrics.SlotsInUse.Dec()
	}

	var one [1]lease.Outcome
	outcomes, next := request.Finish(started, result, one[:0])
	for i, job := range request.Jobs {
		outcome := &outcomes[i]
		if callbacks != nil {
			callbacks.settle(outcome)
		}
		s.recorder.Add(*outcome)
		if !request.Void() {
			s.tally.countAttempt(request.Target.Name, job, outcome)
			s.logAttempt(ctx, request.Target.Name, job, outcome)
		}
	}
	return next
}

func (s *senders) attempt(ctx context.Context, request *scheduler.Request, callbacks *callbacks) push.Result {
	t, job := request.Target, request.Jobs[0]
	p := job.Payload
	method, url, err := t.Endpoint(p.Method, p.URL)
	if err != nil {
		return push.Result{Error: err.Error()}
	}
	r := &push.Request{
		JobID: p.PublicID, Target: t.Name, Attempt: job.Attempt, MaxAttempts: job.MaxAttempts(t),
		Method: method, URL: url, ContentType: p.ContentType, Traceparent: p.Traceparent,
		JobHeaders: p.Headers, TargetHeaders: t.Headers, Body: p.Body,
		Keys: t.Keys(s.databaseNow().Std()), Timeout: time.Duration(t.Timeout), PublicOnly: t.PublicOnly,
	}
	if callbacks != nil {
		r.Room = callbacks.room
	}
	s.authorize(r, t)
	result := s.client.Do(ctx, r)
	if result.Interrupted {
		result.Error = "interrupted: its dispatcher shut down"
		if errors.Is(context.Cause(ctx), lease.ErrLost) {
			result.Error = "interrupted: its dispatcher lost its lease"
		}
	}
	return result
}

// logAttempt writes one line. Successes are many, so they are for the debug level.
func (s *senders) logAttempt(ctx context.Context, target string, job *scheduler.Job, o *lease.Outcome) {
	level, message := slog.LevelWarn, "attempt failed"
	switch {
	case o.Fate == lease.Succeeded:
		level, message = slog.LevelDebug, "delivered"
	case o.Fate == lease.Dead:
		message = "job is dead"
	case o.Fate == lease.Postponed:
		message = "could not send"
	case o.Fate == lease.Released && job.Role != limits.Ordinary:
		message = "probe failed"
	case o.Fate == lease.Released:
		message = "attempt interrupted"
	}
	if !s.log.Enabled(ctx, level) {
		return
	}
	attrs := []slog.Attr{slog.String("job", job.Payload.PublicID), slog.String("target", target), slog.Int("attempt", job.Attempt)}
	if o.Attempt.Status != 0 {
		attrs = append(attrs, slog.Int("status", o.Attempt.Status))
	}
	attrs = append(attrs, slog.Int64("duration_ms", o.Attempt.Duration.Milliseconds()))
	if o.Attempt.Error != "" {
		attrs = append(attrs, slog.String("error", o.Attempt.Error))
	}
	if o.Fate == lease.Retry || o.Fate == lease.Postponed {
		attrs = append(attrs, slog.String("retry_in", o.Wait.Round(time.Millisecond).String()))
	}
	s.log.LogAttrs(ctx, level, message, attrs...)
}
