package dispatch

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/limits"
)

// maxClaim is the most jobs in one claim.
const maxClaim = 1000

// claim takes as many jobs as the visited outlets have room for, and starts to load their payloads.
func (s *session) claim(ctx, requests context.Context, visits []*visit) error {
	offers := s.reserve(requests, visits)
	if len(offers) == 0 {
		return nil
	}
	err := s.lease.Claim(ctx, offers)
	now := time.Now()

	var light, heavy []loading
	s.mu.Lock()
	for _, v := range visits {
		for _, d := range s.admit(v, now) {
			if limits.Heavy(d.BodySize) {
				heavy = append(heavy, loading{v.outlet, d})
			} else {
				light = append(light, loading{v.outlet, d})
			}
		}
	}
	s.mu.Unlock()
	s.load(requests, light, s.lightLoads)
	s.load(requests, heavy, s.heavyLoads)
	return err
}

// reserve takes slots for the visits that have due jobs, and returns their offers.
func (s *session) reserve(requests context.Context, visits []*visit) (offers []*lease.Offer) {
	backlogged := s.recorder.Backlogged()
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, v := range visits {
		due := v.backlog.Due(v.at)
		most := maxClaim / len(visits)
		if due && backlogged {
			v.again = true
		}
		if !due || v.again || s.stopping {
			most = 0
		}
		// With nothing to claim, this may still find slots for the jobs that wait.
		v.asked = v.gate.Reserve(now, most)
		s.startWaiting(requests, v.outlet)
		s.release(v.outlet, func(d *delivery) bool {
			return d.payload != nil && (v.gate.Limit() == 0 || now.Sub(d.claimed) > maxWait)
		})
		if v.asked > 0 {
			v.offers = v.backlog.Offer(v.name, v.at, v.asked)
		} else if most > 0 {
			v.offers = v.backlog.Probe(v.name, v.at)
		}
		offers = append(offers, v.offers...)
	}
	return offers
}

// admit puts a visit's claimed jobs in line, as far as their bodies fit, and gives back the rest.
func (s *session) admit(v *visit, now time.Time) (admitted []*delivery) {
	fits := true
	for _, offer := range v.offers {
		for _, job := range offer.Jobs {
			if fits = fits && v.gate.Admit(job.BodySize); fits {
				admitted = append(admitted, &delivery{Job: job, claimed: now})
			} else {
				s.recorder.Add(lease.Outcome{Ref: job.Ref, Fate: lease.Released})
			}
		}
	}
	v.gate.Unreserve(v.asked - len(admitted))
	v.waiting = append(v.waiting, admitted...)
	return admitted
}

// loading is a delivery whose payload is being read.
type loading struct {
	outlet   *outlet
	delivery *delivery
}

// load reads payloads in the background, and then starts what it can. It gives back a job that it can't read.
func (s *session) load(ctx context.Context, jobs []loading, turns chan struct{}) {
	if len(jobs) == 0 {
		return
	}
	s.working.Go(func() {
		turns <- struct{}{}
		payloads := s.readPayloads(ctx, jobs)
		<-turns

		s.mu.Lock()
		defer s.mu.Unlock()
		for i, job := range jobs {
			d := job.delivery
			if d.payload = payloads[d.ID]; d.payload == nil {
				s.release(job.outlet, func(waiting *delivery) bool { return waiting == d })
				s.markReadyLocked(job.outlet)
			}
			if i == len(jobs)-1 || jobs[i+1].outlet != job.outlet {
				s.startWaiting(ctx, job.outlet)
			}
		}
	})
}

func (s *session) readPayloads(ctx context.Context, jobs []loading) map[int64]*lease.Payload {
	ids, bytes := make([]int64, len(jobs)), 0
	for i, job := range jobs {
		ids[i] = job.delivery.ID
		bytes += job.delivery.BodySize
	}
	// A second more for each MiB.
	bounded, cancel := context.WithTimeout(ctx, dbTimeout+time.Duration(bytes>>20)*time.Second)
	defer cancel()
	payloads, err := s.lease.Payloads(bounded, ids)
	if err != nil {
		s.trouble.Report("reading bodies", err)
		_ = db.Sleep(ctx, errorPause) // So that the jobs aren't claimed and given back in a tight loop.
	}
	return payloads
}
