package dispatch

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/limits"
)

// maxClaim is the most jobs in one claim.
const maxClaim = 1000

// claim takes as many jobs as the visited outlets have room for, and starts to load their payloads.
func (s *session) claim(ctx, requests context.Context, visits []*visit) error {
	var err error
	if offers := s.reserve(requests, visits); len(offers) > 0 {
		began := time.Now()
		if err = s.lease.Claim(ctx, offers); err == nil {
			s.countClaim(offers, time.Since(began))
		}
	}
	jobs := s.admit(visits)
	if err == nil {
		outlets := make([]*outlet, len(visits))
		for i, v := range visits {
			outlets[i] = v.outlet
		}
		err = s.writeMarks(ctx, outlets, jobs)
	}
	if err != nil {
		s.loaded(requests, jobs, nil)
		return err
	}
	var light, heavy []loading
	for _, job := range jobs {
		if limits.Heavy(job.delivery.BodySize) {
			heavy = append(heavy, job)
		} else {
			light = append(light, job)
		}
	}
	s.load(requests, light, s.lightLoads)
	s.load(requests, heavy, s.heavyLoads)
	return nil
}

// reserve takes slots for the visits that have due jobs, and returns their offers.
func (s *session) reserve(requests context.Context, visits []*visit) (offers []*lease.Offer) {
	backlogged := s.recorder.Backlogged()
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, v := range visits {
		s.tidy(v, now)
		s.giveUp(requests, v)
		due := v.backlog.Due(v.at)
		v.again = v.again || due && backlogged
		most := 0
		if due && !v.again && !s.stopping {
			most = maxClaim / len(visits)
		}
		v.offer(now, most)
		// With nothing to claim, there may still be new slots for the jobs that wait.
		s.startWaiting(requests, v.outlet)
		offers = append(offers, v.offers...)
	}
	return offers
}

// tidy gives back the jobs that can't start soon, and tells the backlog of the keys that have come free. The caller holds mu.
func (s *session) tidy(v *visit, now time.Time) {
	if closed := v.gate.Limit() == 0; closed || v.breaker.Down() || now.Sub(v.lastSweep) >= recheck {
		v.lastSweep = now
		s.release(v.outlet, v.line.Remove(now, func(d *delivery) bool {
			return closed || v.stopped(d) || d.Loaded() && now.Sub(d.claimed) > maxWait
		}))
	}
	for _, d := range v.freed {
		v.backlog.Wake(d.key, d.ID)
	}
	v.freed = nil
	v.flow.Sweep(now)
}

// offer reserves up to most jobs, as far as the limits allow, and makes the visit's offers. The caller holds mu.
func (v *visit) offer(now time.Time, most int) {
	room, wait := v.flow.Room(now, limits.WholeTarget)
	if most > 0 {
		v.returnIn(wait)
		if v.offerTrials(now, min(most, room)) {
			return
		}
		room = min(room, v.breakerRoom(now))
	}
	v.asked = v.gate.Reserve(now, min(most, room))

	// A key that has just come should not wait until a few others have used up what was claimed ahead.
	waiting, keys := v.line.Len()
	squeezed := v.asked == 0 && waiting > v.gate.Limit() && waiting >= 2*keys && !v.flow.Rate.Slow() && !v.breaker.Down()
	if squeezed {
		v.asked = v.gate.Squeeze(now, min(most, v.backlog.Newcomers(), waiting/2))
	}
	if v.asked == 0 {
		if most > 0 {
			v.offers = v.backlog.Probe(v.name, v.at)
		}
		return
	}
	terms := v.terms(now)
	if v.breaker.Down() {
		// The first jobs may be the very ones that opened the breaker, by their own fault.
		v.role, terms.Sample = limits.Probe, true
	}
	if byLimits := terms.Room; squeezed {
		terms.Room = func(key string) (int, time.Duration) {
			if v.line.Has(key) {
				return 0, time.Microsecond
			}
			return byLimits(key)
		}
	}
	v.offers = v.backlog.Offer(v.name, v.at, v.asked, terms)
}

// terms are what the target's limits say of its keys. The caller holds mu while they are used.
func (o *outlet) terms(now time.Time) lease.Terms {
	return lease.Terms{Ordered: o.target.PerKey.Ordered, Room: func(key string) (int, time.Duration) {
		if key == limits.WholeTarget {
			return maxClaim, 0
		}
		return o.flow.Room(now, key)
	}}
}

// stopped reports whether an outage keeps d from starting. The caller holds mu.
func (o *outlet) stopped(d *delivery) bool { return d.role == limits.Ordinary && o.breaker.Down() }

// admit puts the visits' claimed jobs in line, as far as their bodies fit, and gives back the rest.
func (s *session) admit(visits []*visit) (admitted []loading) {
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, v := range visits {
		fits, unused := true, v.asked
		for _, offer := range v.offers {
			s.pollSoon = s.pollSoon || offer.Unpolled
			for _, job := range offer.Jobs {
				d := &delivery{Job: job, key: offer.Key, claimed: now, role: v.role}
				v.roles[d.role]++
				if fits = fits && v.gate.Admit(now, job.BodySize); fits {
					v.line.Add(d.key, d)
					admitted = append(admitted, loading{v.outlet, d})
					unused--
				} else {
					v.flow.Claim(d.key)
					v.flow.Drop(d.key)
					s.record(v.outlet, d, lease.Outcome{Ref: job.Ref, Fate: lease.Released}, now)
				}
			}
		}
		v.gate.Unreserve(unused)
	}
	return admitted
}
