package scheduler

import (
	"math"
	"time"

	"github.com/sluice/sluice/internal/base/dbtime"
	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/limits"
)

// Division is one version of the row that says how a target's concurrency is divided, and whether the target is down.
type Division struct {
	Version int64
	Ledger  limits.Ledger
	Outage  limits.Outage
	// LastStart is when a leader that has stepped down last started a request, or zero.
	LastStart time.Time
}

// needsLeader reports whether only one dispatcher at a time may deliver to the target.
func (t *Target) needsLeader() bool { return t.keys.Rules != limits.Rules{} || t.breaker.Down() }

// shared reports whether the target has a fleet-wide limit. A tombstone has none: its jobs are only canceled.
func (t *Target) shared() bool {
	return (t.stored.Concurrency != target.Unlimited || t.needsLeader()) && !t.stored.Deleted
}

// Settle works out our share, given whether jobs are due. It returns the
// division to store after its Version, or nil if the stored one is as it should be.
func (t *Target) Settle(due bool) *Division {
	now := t.lock()
	defer t.unlock()
	if due || t.slots.Claimed()+t.keys.Claimed()+len(t.freed) > 0 {
		t.lastBusy = now
	}
	t.takeShare(now)

	outage, outageChanged := t.breaker.Outage()
	wasLeader := t.share.ListedAsLeader()
	version, ledger := t.share.Propose(outageChanged)
	if ledger == nil {
		return nil
	}
	proposal := &Division{Version: version, Ledger: ledger, Outage: outage}
	if wasLeader && !ledger[t.scheduler.config.Dispatcher].Leader {
		proposal.LastStart = t.keys.LastStart()
	}
	return proposal
}

// Confirm says that what Settle proposed was stored. It returns the outage that was stored
// before, and whether we have become the leader: then nothing starts until CatchUp.
func (t *Target) Confirm(proposal *Division) (before limits.Outage, tookOver bool) {
	now := t.lock()
	defer t.unlock()
	before = t.breaker.Confirm(proposal.Outage)
	led := t.share.Leads()
	t.share.Confirm(proposal.Version, proposal.Ledger)
	tookOver = t.share.Leads() && !led
	if tookOver {
		t.caughtUp = false
	}
	t.takeShare(now)
	return before, tookOver
}

// CatchUp says that the queue and the target's stored limits have been read since we became the leader.
func (t *Target) CatchUp() {
	t.lock()
	defer t.unlock()
	t.caughtUp = true
}

// Observe takes in a stored division, unless a later one is known.
func (t *Target) Observe(stored Division) {
	now := t.lock()
	defer t.unlock()
	if t.share.Observe(stored.Version, stored.Ledger) {
		t.keys.Succeed(stored.LastStart)
		t.breaker.Observe(t.databaseNow(), stored.Outage)
	}
	t.applyLimit(now)
}

// ForgetShare is for when the database has gone back in time, so that versions may repeat.
func (t *Target) ForgetShare() {
	t.lock()
	defer t.unlock()
	t.share = limits.NewShare(t.name, t.scheduler.config.Dispatcher)
}

// Version is that of the newest division known.
func (t *Target) Version() int64 {
	t.lock()
	defer t.unlock()
	return t.share.Version()
}

// Leads reports whether we are the target's leader.
func (t *Target) Leads() bool {
	t.lock()
	defer t.unlock()
	return t.share.Leads()
}

// takeShare tells the share what we could use, and goes by what it allows.
func (t *Target) takeShare(now time.Time) {
	stored := t.stored
	if stored.Deleted || !stored.Breaker.On() && !stored.Unreadable {
		t.breaker.Reset(dbtime.Time{}) // With no ramp.
	}
	if len(t.parked) > 0 && (!t.share.Leads() || !t.keys.FinishesLater) {
		t.recount(now, now, nil)
	}
	waiting, _ := t.queue.Len()
	checkpointed := waiting > 0 && t.keys.Slow()

	ceiling := t.scheduler.config.Size.Slots
	if stored.PerReplica > 0 {
		ceiling = min(ceiling, stored.PerReplica)
	}
	idle := now.Sub(t.lastBusy) >= KeepIdle+t.keys.Refill()
	// A paused target keeps its leader for the attempts that are being finished later, which nobody else counts.
	if stored.Paused && !t.keys.FinishesLater || stored.Unreadable || idle || t.scheduler.stopping && !checkpointed {
		ceiling = 0
	}

	if t.shared() {
		limit := int(stored.Concurrency)
		if stored.Concurrency == target.Unlimited {
			limit = math.MaxInt32
		}
		t.allowed = t.share.Allow(now, limits.Demand{
			Limit:        limit,
			Ceiling:      min(ceiling, limit),
			Attainable:   t.slots.Attainable(now),
			Open:         t.slots.Open(),
			NeedsLeader:  t.needsLeader(),
			Pinned:       (t.keys.KeyConcurrency > 0 || t.keys.FinishesLater) && t.keys.Claimed() > len(t.parked)-t.parking,
			Checkpointed: checkpointed,
		})
	} else {
		t.share.Allow(now, limits.Demand{})
		t.allowed = ceiling
	}
	if stored.Paused {
		t.allowed = 0
	}
	t.applyLimit(now)
}
