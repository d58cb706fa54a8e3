package retention

import "time"

const (
	// restFactor is how many times as long as a batch took the rest after it is.
	restFactor = 4
	// longestRest keeps a batch that waited for a lock from causing a long rest as well.
	longestRest = time.Second
	// lead is how many times as fast as jobs finish they must be deleted, while there are expired ones.
	lead = 1.25
	// shortestSample allows for the server's counts being a second old.
	shortestSample = 4 * time.Second
)

// pace leaves the database to the deliveries for most of the time, but not so much that retention would fall behind them.
type pace struct {
	at       time.Time
	finished int64
	// rate is the jobs that finished each second, between the last two observations.
	rate float64
}

// observe takes a running count of finished jobs, which may have been reset.
func (p *pace) observe(now time.Time, finished int64) {
	elapsed := now.Sub(p.at)
	if elapsed.Abs() < shortestSample {
		return
	}
	p.rate = 0
	if !p.at.IsZero() && elapsed > 0 && finished > p.finished {
		p.rate = float64(finished-p.finished) / elapsed.Seconds()
	}
	p.at, p.finished = now, finished
}

// rest is the pause after a batch.
func (p *pace) rest(jobs int, took time.Duration) time.Duration {
	rest := min(restFactor*took, longestRest)
	if p.rate > 0 {
		allowed := time.Duration(float64(jobs) / (lead * p.rate) * float64(time.Second))
		rest = min(rest, max(0, allowed-took))
	}
	return rest
}
