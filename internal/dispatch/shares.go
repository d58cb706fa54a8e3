package dispatch

import (
	"context"
	"encoding/json"

	"github.com/sluice/sluice/internal/dispatch/scheduler"
	"github.com/sluice/sluice/internal/lease"
)

// settleShares has the scheduler work out each target's share, and stores the ledgers in which our entry or the outage is out of date.
func (c *claimer) settleShares(ctx context.Context, plans []*claimPlan) error {
	var changed []*claimPlan
	var proposals []*scheduler.Division
	var writes []lease.Ledger
	for _, plan := range plans {
		proposal := plan.state.Settle(plan.jobs.Due(plan.at))
		if proposal == nil {
			continue
		}
		write, err := encodeDivision(plan.name, proposal)
		if err != nil {
			return err
		}
		changed, proposals, writes = append(changed, plan), append(proposals, proposal), append(writes, write)
	}
	if len(writes) == 0 {
		return nil
	}

	written, err := c.lease.WriteLedgers(ctx, writes)
	if err != nil {
		return err
	}
	for i, plan := range changed {
		if written[i] {
			c.confirm(plan.targetBacklog, proposals[i])
		} else {
			c.staleLedgers[plan.name], plan.blocked = plan.targetBacklog, true
		}
	}
	return nil
}

// confirm acts on a proposal that was stored.
func (c *claimer) confirm(b *targetBacklog, proposal *scheduler.Division) {
	before, tookOver := b.state.Confirm(proposal)
	switch outage := proposal.Outage; {
	case before.Since.Equal(outage.Since):
	case outage.Since.IsZero():
		c.log.Info("target is back", "target", b.name)
	default:
		c.log.Warn("target is down; its jobs wait", "target", b.name, "error", outage.Reason)
	}
	if tookOver {
		c.newLeaders, c.staleLimits[b.name], c.pollSoon = append(c.newLeaders, b), b, true
	}
}

func (c *claimer) refreshLedgers(ctx context.Context, names []string) error {
	ledgers, err := c.poller.Ledgers(ctx, names)
	if err != nil {
		return err
	}
	for _, stored := range ledgers {
		division, err := decodeDivision(stored)
		if err != nil {
			// Our next write mends it, and the others then write their entries again.
			c.trouble.Report("reading the shares of target "+stored.Target, err)
		}
		b := c.backlogs[stored.Target]
		b.state.Observe(division)
		c.agenda.hurry(b)
	}
	return nil
}

func encodeDivision(target string, d *scheduler.Division) (row lease.Ledger, err error) {
	row = lease.Ledger{Target: target, Version: d.Version, LastStart: d.LastStart}
	row.Shares, err = json.Marshal(d.Ledger)
	if err == nil && !d.Outage.Since.IsZero() {
		row.Outage, err = json.Marshal(d.Outage)
	}
	return row, err
}

// decodeDivision returns what it could read, even with an error.
func decodeDivision(row lease.Ledger) (scheduler.Division, error) {
	d := scheduler.Division{Version: row.Version, LastStart: row.LastStart}
	err := json.Unmarshal(row.Shares, &d.Ledger)
	if err == nil && row.Outage != nil {
		err = json.Unmarshal(row.Outage, &d.Outage)
	}
	return d, err
}
