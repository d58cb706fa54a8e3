package dispatch

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/lease"
)

const (
	// marksLast is well within the minute after which the notice of a settled attempt is deleted.
	marksLast = 30 * time.Second
	// maxRefresh is the most targets in one read.
	maxRefresh = 1000
	// A backlog remembers this many arrivals for trials: a few from before any trouble, and more during it.
	calmArrivals, troubledArrivals = 16, 256
)

// poll takes in the arrivals, holds and cancels, and notes which of our targets and ledgers have changed.
func (c *claimer) poll(ctx, background context.Context) error {
	select {
	case <-c.pollRequests: // This poll answers it.
	default:
	}
	changes, err := c.poller.Poll(ctx)
	if err != nil {
		return err
	}
	if changes.Reset {
		c.scheduler.GiveBackWaiting() // We may have missed their cancels.
		for name, b := range c.backlogs {
			b.jobs = lease.Backlog{}
			b.state.ForgetShare()
			c.staleTargets[name], c.staleLedgers[name], c.staleLimits[name] = b, b, b
		}
	}
	if time.Since(c.lastPoll) > marksLast {
		maps.Copy(c.staleLimits, c.backlogs)
	}
	c.alarms.note(&changes)
	c.settle(changes.Settled)
	c.hold(changes.Holds)
	c.cancel(background, changes.Cancels)
	for _, name := range changes.Targets {
		if b := c.backlogs[name]; b != nil {
			c.staleTargets[name] = b
		}
	}
	for name, version := range changes.Ledgers {
		if b := c.backlogs[name]; b != nil && version > b.state.Version() {
			c.staleLedgers[name] = b
		}
	}
	c.polledLeaders, c.newLeaders = append(c.polledLeaders, c.newLeaders...), nil
	c.pollSoon, c.knowsAllLanes, c.lastPoll = changes.Searching, !changes.Searching, time.Now()
	if changes.Arrivals+len(changes.Settled) > 0 || len(c.staleLedgers) > 0 {
		c.lastChange = c.lastPoll
	}
	return nil
}

// arrive is called during a poll.
func (c *claimer) arrive(a lease.Arrival) {
	b := c.backlogs[a.Target]
	if b == nil {
		b = &targetBacklog{name: a.Target, state: c.scheduler.Add(a.Target)}
		c.backlogs[b.name], c.staleTargets[b.name], c.staleLedgers[b.name], c.staleLimits[b.name] = b, b, b, b
		c.agenda.set(b, 0)
	}
	keep := calmArrivals
	if b.state.WantsTrials() {
		keep = troubledArrivals
	}
	b.jobs.Add(a.Lane, a.Range)
	b.jobs.Count(a)
	b.jobs.Note(a, keep)
	c.agenda.hurry(b)
}

func (c *claimer) hold(holds []lease.Hold) {
	for _, hold := range holds {
		if b := c.backlogs[hold.Target]; b != nil {
			b.state.Hold(hold)
		}
	}
}

// settle frees the slots of attempts that have been finished later, and counts them where we lead.
func (c *claimer) settle(settled []lease.Settlement) {
	for _, s := range settled {
		if b := c.backlogs[s.Target]; b != nil && b.stored != nil && b.state.Settled(s.Ref) && s.Status != 0 {
			c.reporter.countSettled(b.stored, s.Status == http.StatusOK)
		}
	}
}

// refresh reads all that is stale.
func (c *claimer) refresh(ctx context.Context) error {
	if err := c.staleTargets.drain(ctx, c.refreshTargets); err != nil {
		return err
	}
	if err := c.staleLedgers.drain(ctx, c.refreshLedgers); err != nil {
		return err
	}
	if err := c.staleLimits.drain(ctx, c.refreshLimits); err != nil {
		return err
	}
	for _, b := range c.polledLeaders {
		b.state.CatchUp()
		c.agenda.hurry(b)
	}
	c.polledLeaders = nil
	return nil
}

// drain empties the set, by chunks that have been read.
func (set backlogSet) drain(ctx context.Context, read func(context.Context, []string) error) error {
	if len(set) == 0 {
		return nil
	}
	for names := range slices.Chunk(slices.Collect(maps.Keys(set)), maxRefresh) {
		if err := read(ctx, names); err != nil {
			return err
		}
		for _, name := range names {
			delete(set, name)
		}
	}
	return nil
}

func (c *claimer) refreshTargets(ctx context.Context, names []string) error {
	targets, err := c.store.Load(ctx, names)
	if err != nil {
		return err
	}
	found := make(map[string]*target.Target, len(targets))
	for _, t := range targets {
		found[t.Name] = t
	}
	for _, name := range names {
		b := c.backlogs[name]
		b.stored = found[name]
		if b.stored == nil {
			// An automatic target that sluice.enqueue left for us to make.
			b.stored, b.unresolved = &target.Target{Name: name, Deleted: true}, max(b.unresolved, 1)
		}
		if b.stored.Unopened != nil {
			c.log.Error("holding a target's jobs, because its secrets "+b.stored.Unopened.Error(), "target", name)
		} else if b.stored.Unreadable {
			c.log.Error("holding a target's jobs, because this version can't read its settings", "target", name)
		}
		if cleared := b.state.Follow(b.stored); cleared || b.stored.FinishLater > 0 {
			c.staleLimits[name] = b // Holds that have come since, and attempts from before finish_later was last on, are read again.
		}
		b.jobs.RankAcrossKeys(b.stored.RanksAcrossKeys())
		batch := b.stored.Batch
		b.jobs.Gather(lease.Gathering{Jobs: batch.MaxJobs, Wait: time.Duration(batch.MaxWait), ByKey: b.stored.BatchesByKey()})
		b.jobs.WakeAll()
		c.agenda.hurry(b)
	}
	return nil
}

func (c *claimer) refreshLimits(ctx context.Context, names []string) error {
	// Only the leader may read checkpoints: they are taken to be from leaders that have stopped.
	led := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !c.backlogs[name].state.Leads() })
	holds, checkpoints, err := c.poller.Limits(ctx, names, led)
	if err != nil {
		return err
	}
	c.hold(holds)
	for _, checkpoint := range checkpoints {
		c.backlogs[checkpoint.Target].state.Restore(checkpoint)
	}
	return c.recount(ctx, slices.DeleteFunc(led, func(name string) bool { return c.backlogs[name].stored.FinishLater == 0 }))
}

// recount reads the attempts that are being finished later, of targets that we lead.
func (c *claimer) recount(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	began := time.Now()
	all, err := c.lease.ParkedAttempts(ctx, names)
	if err != nil {
		return err
	}
	byTarget := map[string][]lease.ParkedAttempt{}
	for _, a := range all {
		byTarget[a.Target] = append(byTarget[a.Target], a)
	}
	for _, name := range names {
		c.backlogs[name].state.Recount(began, byTarget[name])
	}
	return nil
}

// resolveTargets deals with the jobs that came for targets that look deleted. The next poll brings the result.
func (c *claimer) resolveTargets(ctx context.Context, plans []*claimPlan) error {
	for _, plan := range plans {
		if plan.unresolved == 0 {
			continue
		}
		err := c.store.Resolve(ctx, plan.name, plan.unresolved)
		if db.Unavailable(err) {
			return err
		}
		if err != nil {
			c.trouble.Report("making target "+plan.name, err)
		}
		plan.unresolved, plan.blocked, c.pollSoon = 0, true, true
	}
	return nil
}
