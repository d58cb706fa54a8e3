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

// maxClaim is the most jobs in one claim.
const maxClaim = 1000

// claimPlan is one target's part in a round.
type claimPlan struct {
	*targetBacklog
	// at is the time that the round goes by.
	at dbtime.Time
	// blocked is set if something passing was in the way, and the target should soon have another turn.
	blocked bool
	grant   scheduler.Grant
	// requests may be there with nothing granted, as look-ups.
	requests []*lease.ClaimRequest
	admitted []*scheduler.Job
}

// metOnlyLocks reports whether the claim got nowhere because others have locked the rows.
func (p *claimPlan) metOnlyLocks() bool {
	return p.grant.Jobs > 0 && !slices.ContainsFunc(p.requests, func(r *lease.ClaimRequest) bool { return !r.Stuck })
}

// claim takes as many jobs as the scheduler has room for, in one transaction, and has them loaded.
func (c *claimer) claim(ctx, background context.Context, plans []*claimPlan) (err error) {
	var requests []*lease.ClaimRequest
	recorderIsBehind := c.recorder.Backlogged()
	for _, plan := range plans {
		for _, job := range plan.state.Tidy() {
			plan.jobs.Wake(job.Key, job.ID)
		}
		plan.jobs.NoteAgain(plan.state.TakeAnsweredBatches())
		c.giveUp(background, plan.targetBacklog)
		due := plan.jobs.Due(plan.at)
		plan.blocked = plan.blocked || due && recorderIsBehind
		most := 0
		if due && !plan.blocked {
			most = maxClaim / len(plans)
		}
		plan.reserve(most)
		requests = append(requests, plan.requests...)
	}
	if len(requests) > 0 {
		began := time.Now()
		err = c.lease.Claim(ctx, requests)
		if err == nil {
			c.reporter.countClaim(requests, time.Since(began))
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

// reserve asks the scheduler for up to most jobs, and says where to claim them from.
func (p *claimPlan) reserve(most int) {
	supply := scheduler.Supply{Most: most, NewKeys: p.jobs.Newcomers(), Recent: p.jobs.HasRecent()}
	terms := lease.Terms{
		Ordered: p.stored.PerKey.Ordered,
		Room:    func(key string) (int, time.Duration) { return p.state.KeyRoom(p.grant, key) },
	}
	p.grant = p.state.Reserve(supply)
	if p.grant.Role == limits.Trial {
		p.requests = p.jobs.Trials(p.name, p.at, p.grant.Jobs, terms)
		if len(p.requests) > 0 {
			return
		}
		// No recent arrival is due, so the slots go to the backlog after all.
		p.state.Admit(p.grant, nil)
		p.grant = p.state.Reserve(supply)
	}
	switch {
	case p.grant.Jobs > 0:
		// The first jobs may be the very ones that opened the breaker, by their own fault.
		terms.Sample = p.grant.Role == limits.Probe
		p.requests = p.jobs.Requests(p.name, p.at, p.grant.Jobs, terms)
	case most > 0:
		p.requests = p.jobs.Lookups(p.name, p.at)
	}
}

func (c *claimer) admit(plan *claimPlan) {
	plan.admitted = plan.state.Admit(plan.grant, plan.requests)
	for _, request := range plan.requests {
		c.pollSoon = c.pollSoon || request.Unpolled
	}
	if !plan.stored.Deleted {
		return
	}
	for _, job := range plan.admitted {
		if job.ID > plan.stored.LastOrphan {
			plan.unresolved = max(plan.unresolved, job.ID)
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
