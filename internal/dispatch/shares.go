package dispatch

import (
	"context"
	"encoding/json"
	"time"

	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/limits"
)

// settleShares sets each visited outlet's gate, and writes the ledgers in which our entry is out of date.
func (s *session) settleShares(ctx context.Context, visits []*visit) error {
	var proposers []*visit
	var proposals []limits.Ledger
	var writes []lease.Ledger
	now := time.Now()
	for _, v := range visits {
		version, proposal := s.propose(v, now)
		if proposal == nil {
			continue
		}
		holders, err := json.Marshal(proposal)
		if err != nil {
			return err
		}
		proposers, proposals = append(proposers, v), append(proposals, proposal)
		writes = append(writes, lease.Ledger{Target: v.name, Version: version, Holders: holders})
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
	for i, v := range proposers {
		if written[i] {
			v.share.Confirm(writes[i].Version, proposals[i])
			s.applyLimits(v.outlet, now)
		} else {
			s.staleLedgers[v.name], v.again = v.outlet, true
		}
	}
	return nil
}

func (s *session) propose(v *visit, now time.Time) (version int64, proposal limits.Ledger) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if v.backlog.Due(v.at) || v.gate.Held() > 0 {
		v.lastBusy = now
	}
	s.applyLimits(v.outlet, now)
	if !v.shared() {
		return v.share.Propose(0)
	}
	return v.share.Propose(v.gate.Open())
}
