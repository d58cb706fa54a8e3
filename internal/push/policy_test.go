package push

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestJudge(t *testing.T) {
	tests := []struct {
		name    string
		result  Result
		attempt int
		verdict Verdict
		wait    time.Duration
	}{
		{"200", Result{Status: 200}, 1, Succeeded, 0},
		{"299 on the last attempt", Result{Status: 299}, 3, Succeeded, 0},
		{"200 with a late body", Result{Status: 200, TimedOut: true, Error: "late"}, 1, Succeeded, 0},
		{"199", Result{Status: 199}, 1, Retry, time.Second},
		{"300", Result{Status: 300}, 1, Retry, time.Second},
		{"no answer", Result{TimedOut: true}, 1, Retry, time.Second},
		{"second 403", Result{Status: 403}, 2, Retry, 2 * time.Second},
		{"third 403", Result{Status: 403}, 3, Dead, 0},
		{"past a lowered limit", Result{Status: 500}, 7, Dead, 0},
		{"give_up_on", Result{Status: 410, RetryAfter: time.Hour}, 1, Dead, 0},
		{"interrupted on the last attempt", Result{Interrupted: true}, 3, Interrupted, 0},
		{"Retry-After over max_backoff", Result{Status: 503, RetryAfter: time.Hour}, 1, Retry, time.Hour},
		{"Retry-After under the backoff", Result{Status: 429, RetryAfter: time.Second}, 2, Retry, 2 * time.Second},
	}
	for _, tt := range tests {
		if verdict, wait := policy.Judge(tt.result, tt.attempt, 0.5); verdict != tt.verdict || wait != tt.wait {
			t.Errorf("%s: verdict %d after %s, want %d after %s", tt.name, verdict, wait, tt.verdict, tt.wait)
		}
	}
}

func TestAHundredAttemptsStayUnderATinyCap(t *testing.T) {
	p := Policy{MaxAttempts: 100, MinBackoff: time.Millisecond, MaxBackoff: 5 * time.Millisecond}
	for attempt := 1; attempt < 100; attempt++ {
		if verdict, wait := p.Judge(Result{Status: 500}, attempt, 0.999); verdict != Retry || wait < p.MinBackoff || wait > p.MaxBackoff {
			t.Fatalf("attempt %d: verdict %d after %s", attempt, verdict, wait)
		}
	}
	if verdict, _ := p.Judge(Result{Status: 500}, 100, 0); verdict != Dead {
		t.Errorf("attempt 100: verdict %d", verdict)
	}
}

func TestBackoffDoublesWithinItsJitterAndCap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		least := rapid.Int64Range(1, math.MaxInt64).Draw(t, "min")
		most := rapid.Int64Range(least, math.MaxInt64).Draw(t, "max")
		attempt := rapid.OneOf(rapid.IntRange(1, 70), rapid.IntRange(1, math.MaxInt-2)).Draw(t, "attempt")
		jitter := rapid.Float64Range(0, math.Nextafter(1, 0)).Draw(t, "jitter")
		p := Policy{MaxAttempts: math.MaxInt, MinBackoff: time.Duration(least), MaxBackoff: time.Duration(most)}
		wait := func(attempt int, jitter float64) time.Duration {
			_, d := p.Judge(Result{Status: 500}, attempt, jitter)
			return d
		}

		base := least
		for n := 1; n < attempt && base < most; n++ {
			base += min(base, most-base)
		}
		got, slack := wait(attempt, jitter), 1+float64(base)*1e-9
		if got > p.MaxBackoff || math.Abs(float64(got)-float64(base)) > 0.2*float64(base)+slack {
			t.Fatalf("wait = %d, want %d give or take 20%%, and at most %d", got, base, most)
		}
		if shortest := wait(attempt, 0); math.Abs(float64(shortest)-0.8*float64(base)) > slack {
			t.Fatalf("shortest wait = %d, want 80%% of %d", shortest, base)
		}
		if next := wait(attempt+1, jitter); next < got {
			t.Fatalf("wait fell from %d to %d", got, next)
		}
	})
}
