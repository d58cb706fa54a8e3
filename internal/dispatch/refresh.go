package dispatch

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/limits"
	"github.com/sluice/sluice/internal/target"
)

// maxRefresh is the most targets in one read.
const maxRefresh = 1000

// poll takes in the arrivals, and notes which of our targets and ledgers have changed.
func (s *session) poll(ctx, requests context.Context) error {
	news, err := s.feed.Poll(ctx)
	if err != nil {
		return err
	}
	if news.Reset {
		s.releaseWaiting() // We may have missed their cancels.
		for _, o := range s.outlets {
			o.share = limits.NewShare(o.name, s.lease.ID)
		}
		maps.Copy(s.staleTargets, s.outlets)
		maps.Copy(s.staleLedgers, s.outlets)
		maps.Copy(s.staleMarks, s.outlets)
	}
	s.heedMarks(news.Marks)
	s.heedCancels(requests, news.Marks)
	s.polls++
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
	err := refreshAll(ctx, s.staleTargets, s.refreshTargets)
	if err == nil {
		err = refreshAll(ctx, s.staleLedgers, s.refreshLedgers)
	}
	if err == nil {
		err = refreshAll(ctx, s.staleMarks, s.refreshMarks)
	}
	return err
}

func refreshAll(ctx context.Context, stale map[string]*outlet, read func(context.Context, []string) error) error {
	if len(stale) == 0 {
		return nil
	}
	for names := range slices.Chunk(slices.Collect(maps.Keys(stale)), maxRefresh) {
		if err := read(ctx, names); err != nil {
			return err
		}
		for _, name := range names {
			delete(stale, name)
		}
	}
	return nil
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
		o, t := s.outlets[name], found[name]
		if t == nil {
			// An automatic target that sluice.enqueue left for us to make.
			t, o.unresolved = &target.Target{Name: name, Deleted: true}, max(o.unresolved, 1)
		}
		if t.Unreadable {
			s.Log.Error("holding a target's jobs, because this version can't read its settings", "target", name)
		}
		s.follow(o, t)
		s.markReadyLocked(o)
	}
	return nil
}

func (s *session) refreshLedgers(ctx context.Context, names []string) error {
	ledgers, err := s.feed.Ledgers(ctx, names)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, stored := range ledgers {
		var ledger limits.Ledger
		var outage limits.Outage
		err := json.Unmarshal(stored.Holders, &ledger)
		if err == nil && stored.Outage != nil {
			err = json.Unmarshal(stored.Outage, &outage)
		}
		if err != nil {
			// Our next write mends it, and the others then write their entries again.
			s.Trouble.Report("reading the shares of target "+stored.Target, err)
		}
		o := s.outlets[stored.Target]
		if o.share.Observe(stored.Version, ledger) {
			o.flow.Follow(stored.LastStart)
			o.breaker.Observe(s.feed.Now(), outage)
		}
		if o.sole() && !s.holding(o) {
			o.gate.SetLimit(0)
		}
		s.markReadyLocked(o)
	}
	return nil
}

func (s *session) refreshMarks(ctx context.Context, names []string) error {
	// Only the holder may read rate marks: Flow.Honor relies on earlier holders having stopped.
	held := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return !s.outlets[name].share.Holds()
	})
	marks, err := s.feed.Marks(ctx, names, held)
	if err == nil {
		s.heedMarks(marks)
	}
	return err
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
			s.Trouble.Report("making target "+v.name, err)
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
