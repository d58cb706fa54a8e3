package retention

import (
	"testing"
	"time"
)

func TestRestsShrinkOnlyToStayAheadOfFinishingJobs(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		// finished is how many jobs finish in 10 s.
		finished   int64
		took, want time.Duration
	}{
		"nothing finishes":    {0, 10 * ms, 40 * ms},
		"the count was reset": {-500, 10 * ms, 40 * ms},
		"few finish":          {1000, 10 * ms, 40 * ms},
		"many finish":         {160_000, 10 * ms, 15 * ms},
		"too many finish":     {1_000_000, 10 * ms, 0},
		"the batch hung":      {0, time.Minute, time.Second},
	} {
		var p pace
		start := time.Now()
		p.observe(start, 500)
		p.observe(start.Add(10*time.Second), 500+c.finished)
		if got := p.rest(500, c.took); got.Round(ms) != c.want {
			t.Errorf("%s: rests %v, want %v", name, got, c.want)
		}
	}
}
