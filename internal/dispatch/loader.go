package dispatch

import (
	"context"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/dispatch/scheduler"
	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/limits"
)

// loader reads the payloads of claimed jobs in the background, and hands them to the scheduler.
type loader struct {
	lease   *lease.Lease
	trouble *db.ErrorLog
	// Reads of light and of heavy bodies take turns apart, so that neither waits for the other.
	lightTurns, heavyTurns chan struct{}
	loading                sync.WaitGroup
}

func newLoader(l *lease.Lease, trouble *db.ErrorLog) *loader {
	return &loader{lease: l, trouble: trouble, lightTurns: make(chan struct{}, 2), heavyTurns: make(chan struct{}, 1)}
}

// shipment is one target's jobs in one read.
type shipment struct {
	to   *scheduler.Target
	jobs []*scheduler.Job
}

// load starts to read the payloads of the plans' admitted jobs.
func (l *loader) load(ctx context.Context, plans []*claimPlan) {
	l.start(ctx, l.lightTurns, shipments(plans, false))
	l.start(ctx, l.heavyTurns, shipments(plans, true))
}

func shipments(plans []*claimPlan, heavy bool) (all []shipment) {
	for _, plan := range plans {
		var jobs []*scheduler.Job
		for _, job := range plan.admitted {
			if limits.Heavy(job.BodySize) == heavy {
				jobs = append(jobs, job)
			}
		}
		if len(jobs) > 0 {
			all = append(all, shipment{plan.state, jobs})
		}
	}
	return all
}

func (l *loader) start(ctx context.Context, turns chan struct{}, all []shipment) {
	if len(all) == 0 {
		return
	}
	l.loading.Go(func() {
		turns <- struct{}{}
		payloads := l.read(ctx, all)
		<-turns
		for _, s := range all {
			s.to.Loaded(s.jobs, payloads)
		}
	})
}

// read returns nil if it fails.
func (l *loader) read(ctx context.Context, all []shipment) map[int64]*lease.Payload {
	var ids []int64
	bytes := 0
	for _, s := range all {
		for _, job := range s.jobs {
			ids, bytes = append(ids, job.ID), bytes+job.BodySize
		}
	}
	// A second more for each MiB.
	bounded, cancel := context.WithTimeout(ctx, dbTimeout+time.Duration(bytes>>20)*time.Second)
	defer cancel()
	payloads, err := l.lease.Payloads(bounded, ids)
	if err != nil {
		l.trouble.Report("reading bodies", err)
		_ = db.Sleep(ctx, errorPause) // So that the jobs aren't claimed and given back in a tight loop.
	}
	return payloads
}
