package dispatch

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/base/dbtime"
	"github.com/sluice/sluice/internal/dispatch/scheduler"
	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/limits"
)

const (
	// maxClaim is the most jobs in one claim, but for a batch that is larger.
	maxClaim = 1000
	// maxTopUps is how many more claims a round may make to fill batches.
	maxTopUps = 3
)

// claimPlan is one target's part in a round.
type claimPlan struct {
	*targetBacklog
	// at is the time that the round goes by.
	at dbtime.Time
	// blocked is set if something passing was in the way, and the target should soon have another turn.
	blocked bool
	// leftOut is set if others' large batches filled the claim, and the target should go first in the next.
	leftOut bool
	grant   scheduler.Grant
	// requests may be there with nothing granted, as look-ups.
	requests []*lease.ClaimRequest
	admitted []*scheduler.Request
}

// metOnlyLocks reports whether the claim got nowhere because others have locked the rows.
func (p *claimPlan) metOnlyLocks() bool {
	return p.grant.Requests > 0 && !slices.ContainsFunc(p.requests, func(r *lease.ClaimRequest) bool { return !r.Stuck })
}

// claim takes as many jobs as the scheduler has room for, and has them loaded.
func (c *claimer) claim(ctx, background context.Context, plans []*claimPlan) error {
	var requests []*lease.ClaimRequest
	recorderIsBehind, granted := c.recorder.Backlogged(), 0
	for _, plan := range plans {
		for _, freed := range plan.state.Tidy() {
			plan.jobs.Wake(freed.Key, freed.Job)
		}
		plan.jobs.NoteAgain(plan.state.TakeAnsweredArrivals())
		c.giveUp(background, plan.targetBacklog)
		due := plan.jobs.Due(plan.at)
		plan.blocked = plan.blocked || due && recorderIsBehind
		most, part := 0, maxClaim/len(plans)
		plan.leftOut = due && granted > maxClaim && plan.stored.Batch.MaxJobs > part
		if due && !plan.blocked && !plan.leftOut {
			most = min(part, plan.jobs.Gathered(plan.at))
		}
		plan.reserve(most)
		requests, granted = append(requests, plan.requests...), granted+plan.grant.Requests*plan.grant.JobsEach
	}
	var err error
	for topUps := 0; len(requests) > 0 && err == nil; topUps++ {
		err = c.claimOnce(ctx, requests)
		requests = nil
		for _, plan := range plans {
			if err != nil || len(plan.requests) == 0 || !plan.stored.MixesKeys() {
				continue
			}
			if drained := plan.jobs.Drained(plan.at); !drained && topUps < maxTopUps {
				requests = append(requests, plan.topUp()...)
			}
		}
	}
	for _, plan := range plans {
		c.admit(plan)
	}
	if err == nil {
		err = c.saveLimits(ctx, plans)
	}
	if err != nil {
		for _, plan := range plans {
			plan.state.Loaded(plan.admitted, nil)
		}
		return err
	}
	c.loader.load(background, plans)
	return nil
}

func (c *claimer) claimOnce(ctx context.Context, requests []*lease.ClaimRequest) error {
	began := time.Now()
	err := c.lease.Claim(ctx, requests)
	if err == nil {
		c.reporter.countClaim(requests, time.Since(began))
	}
	return err
}

func (p *claimPlan) terms() lease.Terms {
	return lease.Terms{
		Ordered: p.stored.PerKey.Ordered,
		Room:    func(key string) (int, time.Duration) { return p.state.KeyRoom(p.grant, key) },
	}
}

// reserve asks the scheduler for up to most jobs, and says where to claim them from.
func (p *claimPlan) reserve(most int) {
	supply := scheduler.Supply{Most: most, NewKeys: p.jobs.Newcomers(), Recent: p.jobs.HasRecent()}
	terms := p.terms()
	p.grant = p.state.Reserve(supply)
	if p.grant.Role == limits.Trial {
		p.requests = p.jobs.Trials(p.name, p.at, p.grant.Requests, terms)
		if len(p.requests) > 0 {
			return
		}
		// No recent arrival is due, so the slots go to the backlog after all.
		p.state.Admit(p.grant, nil)
		p.grant = p.state.Reserve(supply)
	}
	// The first jobs may be the very ones that opened the breaker, by their own fault.
	terms.Sample = p.grant.Role == limits.Probe
	switch {
	case p.grant.Requests > 0 && p.stored.MixesKeys():
		p.requests = p.jobs.Requests(p.name, p.at, p.grant.Requests*p.grant.JobsEach, terms)
	case p.grant.Requests > 0:
		if p.stored.BatchesByKey() && p.grant.Role == limits.Ordinary {
			terms.Batch = p.state.JobsPerRequest
		}
		p.requests = p.jobs.Requests(p.name, p.at, p.grant.Requests, terms)
	case most > 0:
		p.requests = p.jobs.Lookups(p.name, p.at)
	}
}

// topUp asks for the jobs that would fill the last batch. A claim divides its room evenly among keys, and some may have had fewer.
func (p *claimPlan) topUp() []*lease.ClaimRequest {
	claimed := 0
	for _, request := range p.requests {
		claimed += len(request.Jobs)
	}
	if claimed%p.grant.JobsEach == 0 {
		return nil
	}
	more := p.jobs.Requests(p.name, p.at, p.grant.JobsEach-claimed%p.grant.JobsEach, p.terms())
	p.requests = append(p.requests, more...)
	return more
}

func (c *claimer) admit(plan *claimPlan) {
	plan.admitted = plan.state.Admit(plan.grant, plan.requests)
	for _, request := range plan.requests {
		c.pollSoon = c.pollSoon || request.Unpolled
	}
	if !plan.stored.Deleted {
		return
	}
	for _, request := range plan.admitted {
		if job := request.Jobs[0].ID; job > plan.stored.LastOrphan {
			plan.unresolved = max(plan.unresolved, job)
		}
	}
}

// saveLimits stores the targets' new holds, and what a slow rate needs stored before its jobs start.
func (c *claimer) saveLimits(ctx context.Context, plans []*claimPlan) error {
	var holds []lease.Hold
	var checkpoints []lease.RateCheckpoint
	for _, plan := range plans {
		moreHolds, moreCheckpoints := plan.state.Unsaved(plan.admitted)
		holds, checkpoints = append(holds, moreHolds...), append(checkpoints, moreCheckpoints...)
	}
	if len(holds)+len(checkpoints) == 0 {
		return nil
	}
	if err := c.lease.WriteLimits(ctx, holds, checkpoints); err != nil {
		return err
	}
	for _, hold := range holds {
		c.backlogs[hold.Target].state.Saved(hold)
	}
	return nil
}

// saveLastHolds stores the holds that came with the last answers, once run has returned.
func (c *claimer) saveLastHolds(ctx context.Context) error {
	var plans []*claimPlan
	for _, b := range c.backlogs {
		plans = append(plans, &claimPlan{targetBacklog: b})
	}
	return c.saveLimits(ctx, plans)
}

// giveUp starts to make dead the jobs that have waited out an outage's limit, if it is time for that.
func (c *claimer) giveUp(ctx context.Context, b *targetBacklog) {
	order := b.state.TakeGiveUp()
	if order == nil {
		return
	}
	c.errands.Go(func() {
		err := c.lease.GiveUp(ctx, b.name, order.After, order.Why)
		if err != nil {
			c.trouble.Report("giving up on the jobs of target "+b.name, err)
		}
		b.state.GaveUp(order, err == nil)
	})
}
