package dispatch

import (
	"context"
	"encoding/json"
	"maps"
	"time"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/limits"
	"github.com/sluice/sluice/internal/target"
)

// maxRefresh is the most targets in one read.
const maxRefresh = 1000

// poll takes in the arrivals, and notes which of our targets and ledgers have changed.
func (s *session) poll(ctx context.Context) error {
	news, err := s.feed.Poll(ctx)
	if err != nil {
		return err
	}
	if news.Reset {
		for _, o := range s.outlets {
			o.share = limits.NewShare(o.name, s.lease.ID)
		}
		maps.Copy(s.staleTargets, s.outlets)
		maps.Copy(s.staleLedgers, s.outlets)
	}
	for _, name := range news.Targets {
		if o := s.outlets[name]; o != nil {
			s.staleTargets[name] = o
		}
	}
	for name, version := range news.Ledgers {
		if o := s.outlets[name]; o != nil && version > o.share.Version() {
			s.staleLedgers[name] = o
		}
	}
	if s.lastPoll = time.Now(); news.Arrivals > 0 || len(s.staleLedgers) > 0 {
		s.lastNews = s.lastPoll
	}
	return nil
}

// refresh reads all that is stale.
func (s *session) refresh(ctx context.Context) error {
	for len(s.staleTargets) > 0 {
		if err := s.refreshTargets(ctx, some(s.staleTargets)); err != nil {
			return err
		}
	}
	for len(s.staleLedgers) > 0 {
		if err := s.refreshLedgers(ctx, some(s.staleLedgers)); err != nil {
			return err
		}
	}
	return nil
}

func some(stale map[string]*outlet) (names []string) {
	for name := range stale {
		if names = append(names, name); len(names) == maxRefresh {
			break
		}
	}
	return names
}

func (s *session) refreshTargets(ctx context.Context, names []string) error {
	targets, err := s.targets.Load(ctx, names)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	found := make(map[string]*target.Target, len(targets))
	for _, t := range targets {
		found[t.Name] = t
	}
	for _, name := range names {
		o := s.staleTargets[name]
		wasShared := o.target != nil && o.shared()
		if o.target = found[name]; o.target == nil {
			// An automatic target that sluice.enqueue left for us to make.
			o.target, o.unresolved = &target.Target{Name: name, Deleted: true}, max(o.unresolved, 1)
		}
		if o.shared() && !wasShared {
			o.gate.SetLimit(0) // Until it has a share.
		}
		if o.target.Unreadable {
			s.Log.Error("holding a target's jobs, because this version can't read its settings", "target", name)
		}
		s.markReadyLocked(o)
		delete(s.staleTargets, name)
	}
	return nil
}

func (s *session) refreshLedgers(ctx context.Context, names []string) error {
	ledgers, err := s.lease.Ledgers(ctx, names)
	if err != nil {
		return err
	}
	for _, stored := range ledgers {
		var ledger limits.Ledger
		if err := json.Unmarshal(stored.Holders, &ledger); err != nil {
			// Our next write mends it, and the others then write their entries again.
			s.trouble.Report("reading the shares of target "+stored.Target, err)
		}
		o := s.staleLedgers[stored.Target]
		o.share.Observe(stored.Version, ledger)
		s.markReady(o)
	}
	for _, name := range names {
		delete(s.staleLedgers, name)
	}
	return nil
}

// resolveTargets deals with the jobs that came for targets that look deleted. The next poll brings the result.
func (s *session) resolveTargets(ctx context.Context, visits []*visit) error {
	for _, v := range visits {
		s.mu.Lock()
		job := v.unresolved
		s.mu.Unlock()
		if job == 0 {
			continue
		}
		if err := s.targets.Resolve(ctx, v.name, job); db.Unavailable(err) {
			return err
		} else if err != nil {
			s.trouble.Report("making target "+v.name, err)
		}
		s.mu.Lock()
		if v.unresolved == job {
			v.unresolved = 0
		}
		s.mu.Unlock()
		v.again = true
		s.requestPoll()
	}
	return nil
}
