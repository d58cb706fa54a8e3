package dispatch

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/limits"
	"github.com/sluice/sluice/internal/metrics"
	"github.com/sluice/sluice/internal/push"
	"github.com/sluice/sluice/internal/target"
)

// A job that we could not send waits a quarter as long as it has already, within these bounds.
const shortestUnsent, longestUnsent = time.Second, time.Minute

// deliver makes one attempt at d, if its target still exists, and judges it. The result has no duration if no request was made.
func (s *session) deliver(ctx context.Context, t *target.Target, d *delivery, c *callbacks) (lease.Outcome, push.Result) {
	if d.ID <= t.LastOrphan {
		return lease.Outcome{Ref: d.Ref, Fate: lease.Canceled}, push.Result{}
	}
	if t.Deleted {
		// The job is newer than the tombstone, and the target may have been made again since we read it.
		return lease.Outcome{Ref: d.Ref, Fate: lease.Released}, push.Result{}
	}
	policy := push.Policy{
		MaxAttempts: cmp.Or(int(d.payload.MaxAttempts), t.Retry.MaxAttempts),
		MinBackoff:  time.Duration(t.Retry.MinBackoff),
		MaxBackoff:  time.Duration(t.Retry.MaxBackoff),
		GiveUpOn:    t.Retry.GiveUpOn,
	}
	started := time.Now()
	metrics.SlotsInUse.Inc()
	result := s.attempt(ctx, t, d, policy.MaxAttempts, c)
	metrics.SlotsInUse.Dec()
	verdict, wait := policy.Judge(result, d.Attempt, rand.Float64())
	if verdict == push.Unsent {
		wait = min(max(s.feed.Now().Sub(d.payload.FirstDue)/4, shortestUnsent), longestUnsent)
	}
	if verdict == push.Interrupted {
		result.Error = "interrupted: its dispatcher shut down"
		if errors.Is(context.Cause(ctx), lease.ErrLost) {
			result.Error = "interrupted: its dispatcher lost its lease"
		}
	}
	return lease.Outcome{Ref: d.Ref, Fate: fates[verdict], Wait: wait, Attempt: lease.Attempt{
		Number: d.Attempt, Started: started, Duration: result.Duration,
		URL: result.URL, Location: result.Location,
		Status: result.Status, Error: result.Error, Response: result.Response, Truncated: result.Truncated,
	}}, result
}

var fates = [...]lease.Fate{
	push.Succeeded:   lease.Succeeded,
	push.Retry:       lease.Retry,
	push.Dead:        lease.Dead,
	push.Interrupted: lease.Released,
	push.Unsent:      lease.Postponed,
}

func (s *session) attempt(ctx context.Context, t *target.Target, d *delivery, maxAttempts int, c *callbacks) push.Result {
	p := d.payload
	method, url, err := t.Endpoint(p.Method, p.URL)
	if err != nil {
		return push.Result{Error: err.Error()}
	}
	r := &push.Request{
		JobID: p.PublicID, Target: t.Name, Attempt: d.Attempt, MaxAttempts: maxAttempts,
		Method: method, URL: url, ContentType: p.ContentType, Traceparent: p.Traceparent,
		JobHeaders: p.Headers, TargetHeaders: t.Headers, Body: p.Body,
		Keys: t.Keys(s.feed.Now()), Timeout: time.Duration(t.Timeout), PublicOnly: t.PublicOnly,
	}
	if c != nil {
		r.Room = c.room
	}
	s.authorize(r, t)
	return s.client.Do(ctx, r)
}

// logAttempt writes one line. Successes are many, so they are for the debug level.
func (s *session) logAttempt(ctx context.Context, t *target.Target, d *delivery, o lease.Outcome) {
	level, message := slog.LevelWarn, "attempt failed"
	switch o.Fate {
	case lease.Succeeded:
		level, message = slog.LevelDebug, "delivered"
	case lease.Dead:
		message = "job is dead"
	case lease.Postponed:
		message = "could not send"
	case lease.Released:
		if message = "attempt interrupted"; d.role != limits.Ordinary {
			message = "probe failed"
		}
	default:
	}
	if o.Attempt.Number == 0 || !s.Log.Enabled(ctx, level) {
		return
	}
	attrs := []slog.Attr{slog.String("job", d.payload.PublicID), slog.String("target", t.Name), slog.Int("attempt", d.Attempt)}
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
	s.Log.LogAttrs(ctx, level, message, attrs...)
}
