package dispatch

import (
	"context"
	"encoding/json"
	"time"

	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/limits"
)

// proposal is a ledger that we try to store, with the outage that goes into the same row.
type proposal struct {
	*visit
	version int64
	ledger  limits.Ledger
	outage  limits.Outage
	// lastStart is for the next holder, if we are not to be it.
	lastStart time.Time
}

// settleShares sets each visited outlet's gate, and writes the ledgers in which our entry or the outage is out of date.
func (s *session) settleShares(ctx context.Context, visits []*visit) error {
	var proposals []proposal
	var writes []lease.Ledger
	now := time.Now()
	for _, v := range visits {
		if p := s.propose(v, now); p.ledger != nil {
			write, err := p.encode()
			if err != nil {
				return err
			}
			proposals, writes = append(proposals, p), append(writes, write)
		}
	}
	if len(writes) == 0 {
		return nil
	}

	written, err := s.lease.WriteLedgers(ctx, writes)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, p := range proposals {
		if written[i] {
			s.confirm(p, now)
		} else {
			s.staleLedgers[p.name], p.again = p.outlet, true
		}
	}
	return nil
}

func (s *session) propose(v *visit, now time.Time) proposal {
	s.mu.Lock()
	defer s.mu.Unlock()
	if v.backlog.Due(v.at) || v.gate.Held()+v.flow.Held()+len(v.freed) > 0 {
		v.lastBusy = now
	}
	s.applyLimits(v, now)
	p := proposal{visit: v}
	var changed bool
	p.outage, changed = v.breaker.Outage()
	wasHolder := v.share.Listed()
	if p.version, p.ledger = v.share.Propose(changed); wasHolder && !p.ledger[s.lease.ID].Holder {
		p.lastStart = v.flow.LastStart()
	}
	return p
}

func (p proposal) encode() (write lease.Ledger, err error) {
	write = lease.Ledger{Target: p.name, Version: p.version, LastStart: p.lastStart}
	if write.Holders, err = json.Marshal(p.ledger); err == nil && !p.outage.Since.IsZero() {
		write.Outage, err = json.Marshal(p.outage)
	}
	return write, err
}

// confirm acts on a proposal that was stored. The caller holds mu.
func (s *session) confirm(p proposal, now time.Time) {
	switch before := p.breaker.Confirm(p.outage); {
	case before.Since.Equal(p.outage.Since):
	case p.outage.Since.IsZero():
		s.Log.Info("target is back", "target", p.name)
	default:
		s.Log.Warn("target is down; its jobs wait", "target", p.name, "error", p.outage.Reason)
	}
	held := p.share.Holds()
	if p.share.Confirm(p.version, p.ledger); p.share.Holds() && !held {
		p.tookOver, s.pollSoon, s.staleMarks[p.name] = s.polls, true, p.outlet
		s.markReadyLocked(p.outlet)
	}
	s.applyLimits(p.visit, now)
}
