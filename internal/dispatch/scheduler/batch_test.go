package scheduler

import (
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/lease"
	"github.com/sluice/sluice/internal/push"
)

// putBatched makes or changes the target "t", with batches of up to most jobs.
func (r *rig) putBatched(most int, change func(*target.Target)) *Target {
	return r.put("t", func(s *target.Target) {
		s.Batch = target.Batch{MaxJobs: most, MaxBytes: input.MiB}
		if change != nil {
			change(s)
		}
	})
}

// sizes returns how many jobs each request had, of those that had the given job, or of all if that is nil.
func (r *rig) sizes(with *row) (sizes []int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, request := range r.log {
		if with == nil || slices.Contains(request.jobs, with.id) {
			sizes = append(sizes, len(request.jobs))
		}
	}
	return sizes
}

func (r *rig) expectSizes(with *row, when string, want ...int) {
	if got := r.sizes(with); !slices.Equal(got, want) {
		r.fail("%s: the requests had %v jobs, want %v", when, got, want)
	}
}

// state returns a copy of a job.
func (r *rig) state(job *row) row {
	r.mu.Lock()
	defer r.mu.Unlock()
	return *job
}

func oneAtATime(s *target.Target) { s.Concurrency = 1 }

func inOrder(s *target.Target) { s.PerKey.Ordered = true }

func TestTheGuessAtAnElementsSizeIsExactForAPlainJob(t *testing.T) {
	const id = "job_0123456789abcdef0123456789abcdef0123456789abcdef"
	element := push.Element{ID: id, Attempt: 1, ContentType: "application/json", Body: []byte("{}")}.JSON()
	if guess := (&Job{Job: lease.Job{BodySize: 2}}).bytes(); guess != len(element) {
		t.Errorf("%s is guessed to have %d bytes", element, guess)
	}
}

func TestBatchesMixKeysUnlessKeysHaveLimits(t *testing.T) {
	for name, tc := range map[string]struct {
		perKey target.PerKey
		want   []int
	}{
		"none":        {target.PerKey{}, []int{10}},
		"concurrency": {target.PerKey{Concurrency: 2}, []int{5, 5}},
		"rate":        {target.PerKey{Rate: perSecond(100)}, []int{5, 5}},
		"order":       {target.PerKey{Ordered: true}, []int{5, 5}},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(_ *testing.T, r *rig) {
				for range 5 {
					r.enqueue(1, row{target: "t", key: "a"})
					r.enqueue(1, row{target: "t", key: "b"})
				}
				r.putBatched(10, func(s *target.Target) { s.PerKey = tc.perKey })
				pass(time.Second)
				r.expectSizes(nil, "at the end", tc.want...)
			})
		})
	}
}

func TestConcurrencyAndRateCountRequests(t *testing.T) {
	inRig(t, func(_ *testing.T, r *rig) {
		r.putBatched(10, func(s *target.Target) { s.Concurrency, s.Rate = 3, perSecond(1) })
		jobs := r.enqueue(100, row{target: "t", answer: answer{after: 10 * time.Second}})
		pass(1500 * time.Millisecond)
		r.expect(jobs, "by the rate", 20, 0)
		pass(8 * time.Second)
		r.expect(jobs, "by the concurrency", 30, 0)
	})
}

func TestABadJobEndsAloneAndTheRestSucceed(t *testing.T) {
	for name, tc := range map[string]struct {
		status      int
		attempts    int
		ownAttempts int32
		want        []int
	}{
		"by quarters":           {500, 5, 0, []int{64, 16, 4, 1, 1}},
		"give_up_on":            {410, 25, 0, []int{64, 16, 4, 1}},
		"the last attempt":      {500, 3, 0, []int{64, 16, 1}},
		"the job's own maximum": {500, 25, 2, []int{64, 1}},
	} {
		for order, change := range map[string]func(*target.Target){"": func(*target.Target) {}, ", in order": inOrder} {
			t.Run(name+order, func(t *testing.T) {
				inRig(t, func(t *testing.T, r *rig) {
					r.putBatched(64, func(s *target.Target) {
						s.Retry.MaxAttempts, s.Retry.GiveUpOn = tc.attempts, []int{410}
						change(s)
					})
					like := row{target: "t", key: "k", maxAttempts: tc.ownAttempts}
					jobs := r.enqueue(64, like)
					bad := jobs[21]
					r.mu.Lock()
					bad.answer.status = tc.status
					r.mu.Unlock()
					pass(25 * time.Second)
					r.expectSizes(bad, "with the bad job", tc.want...)
					if _, succeeded := r.tally(jobs); succeeded != 63 || r.state(bad).fate != lease.Dead {
						t.Errorf("%d jobs succeeded, and the bad one is %+v", succeeded, r.state(bad))
					}
				})
			})
		}
	}
}

func TestJobsAfterAFailedOneUseNoAttemptOnlyIfTheirKeyIsOrdered(t *testing.T) {
	for key, sentAfter := range map[string]int{"k": 2, "": 1} {
		t.Run(key, func(t *testing.T) {
			inRig(t, func(t *testing.T, r *rig) {
				r.putBatched(10, inOrder)
				before := r.enqueue(2, row{target: "t", key: key})
				bad, after := r.enqueue(1, row{target: "t", key: key, answer: answer{named: true}}), r.enqueue(3, row{target: "t", key: key})
				pass(500 * time.Millisecond)
				r.mend(bad)
				pass(2 * time.Second)
				r.expect(before, "before it", 2, 2)
				r.expect(bad, "the named job", 2, 1)
				r.expect(after, "after it", 3*sentAfter, 3)
				if failures := r.state(after[0]).failures; failures != 0 {
					t.Errorf("the next job has %d failures", failures)
				}
			})
		})
	}
}

func TestARetryIsNotPassedOverWhenOnlyOneRequestCanStart(t *testing.T) {
	inRig(t, func(_ *testing.T, r *rig) {
		r.putBatched(10, func(s *target.Target) { s.PerKey.Concurrency = 1 })
		retry := r.enqueue(1, row{target: "t", key: "k", failures: 1})
		r.enqueue(100, row{target: "t", key: "k", answer: answer{after: time.Second}})
		pass(500 * time.Millisecond)
		r.expect(retry, "at the head of a backlog", 1, 1)
	})
}

func TestRetriesDoNotCutUpABatchOfNewJobs(t *testing.T) {
	inRig(t, func(_ *testing.T, r *rig) {
		r.putBatched(20, oneAtATime)
		for range 4 {
			r.enqueue(4, row{target: "t"})
			r.enqueue(1, row{target: "t", failures: 1})
		}
		pass(time.Second)
		r.expectSizes(nil, "at the end", 16, 4)
	})
}

func TestALoneRetryDoesNotShrinkALaterBatch(t *testing.T) {
	inRig(t, func(_ *testing.T, r *rig) {
		r.putBatched(10, inOrder)
		r.enqueue(1, row{target: "t", key: "k", failures: 5})
		pass(time.Second)
		r.enqueue(10, row{target: "t", key: "k"})
		pass(time.Second)
		r.expectSizes(nil, "at the end", 1, 10)
	})
}

func TestALoneRetryWastesNoTokenOfASlowRate(t *testing.T) {
	inRig(t, func(_ *testing.T, r *rig) {
		r.enqueue(1, row{target: "t", failures: 5, answer: answer{after: 500 * time.Millisecond}})
		r.putBatched(100, func(s *target.Target) { s.Rate = target.Rate{Limit: 1, Per: input.Duration(10 * time.Second)} })
		pass(200 * time.Millisecond)
		r.enqueue(300, row{target: "t"})
		pass(25 * time.Second)
		r.expectSizes(nil, "at the end", 1, 100, 100)
	})
}

func TestOneKeysLargeJobsDoNotShrinkAnothersBatches(t *testing.T) {
	inRig(t, func(_ *testing.T, r *rig) {
		r.putBatched(100, func(s *target.Target) { s.Batch.MaxBytes, s.PerKey.Ordered = 16*input.KiB, true })
		r.enqueue(200, row{target: "t", key: "large", size: 10 << 10, answer: answer{after: 70 * time.Millisecond}})
		pass(time.Second)
		small := r.enqueue(1000, row{target: "t", key: "small", answer: answer{after: time.Second}})
		pass(5500 * time.Millisecond)
		r.expect(small, "after six requests", 600, 500)
	})
}

func TestBatchesKeepToTheRampAfterAnOutage(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		state := r.putBatched(100, nil)
		jobs := r.enqueue(1000, row{target: "t", answer: answer{status: 503}})
		pass(20 * time.Second)
		down := func() bool {
			state.lock()
			defer state.unlock()
			return state.breaker.Down()
		}
		if !down() {
			t.Fatal("the breaker did not open")
		}
		r.mu.Lock()
		for _, job := range jobs {
			job.answer = answer{after: 2 * time.Second}
		}
		r.mu.Unlock()
		for down() {
			pass(10 * time.Millisecond)
		}
		pass(200 * time.Millisecond)
		for step := range 4 {
			if open := r.openNow("t"); open != 1<<step {
				t.Errorf("%d requests are open in step %d, want %d", open, step, 1<<step)
			}
			pass(500 * time.Millisecond)
		}
	})
}

func TestKeysWithFewJobsAreClaimedManyAtATime(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		state := r.putBatched(100, inOrder)
		r.enqueue(1, row{target: "t", key: "k"})
		pass(time.Second)
		state.lock()
		defer state.unlock()
		if keys := state.requestsFor(1000); keys < 100 {
			t.Errorf("a claim of 1,000 jobs is for %d keys", keys)
		}
	})
}

func TestJobsThatGoAloneAreNotClaimedOverAndOver(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.putBatched(100, inOrder)
		jobs := r.enqueue(100, row{target: "t", key: "k", failures: 5})
		pass(3 * time.Second)
		r.expect(jobs, "at the end", 100, 100)
		if claims := r.state(jobs[99]).claims; claims > 2 {
			t.Errorf("the last job was claimed %d times", claims)
		}
	})
}

func TestMaxBytesBoundsABatchByWhatItsJobsTurnOutToBe(t *testing.T) {
	inRig(t, func(_ *testing.T, r *rig) {
		r.putBatched(100, func(s *target.Target) { s.Batch.MaxBytes = 4001 })
		// Four seem to fit, and three do. What is left of each batch is sent together.
		r.enqueue(100, row{target: "t", size: 999 - elementOverhead, growth: 333})
		pass(time.Second)
		if sizes := r.sizes(nil); len(sizes) != 34 {
			r.fail("the requests had %v jobs", sizes)
		}
		before := r.enqueue(1, row{target: "t"})
		large := r.enqueue(1, row{target: "t", size: 5000})
		pass(time.Second)
		r.expectSizes(large[0], "with the large job", 1)
		r.expect(before, "before it", 1, 1)
	})
}

func TestOpenBatchesStayWithinTheMemoryForBodies(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.putBatched(20, nil)
		// Each body is too small to count by itself.
		jobs := r.enqueue(400, row{target: "t", size: 10 << 10, answer: answer{after: time.Second}})
		pass(500 * time.Millisecond)
		if open, _ := r.tally(jobs); open == 0 || open*10<<10 > 1<<20 {
			t.Errorf("%d jobs of 10 KiB are open, in 1 MiB", open)
		}
		pass(10 * time.Second)
		r.expect(jobs, "at the end", 400, 400)
	})
}

func TestASlowRateSendsOneBatchHoweverItsJobsAreCut(t *testing.T) {
	for name, like := range map[string]row{
		"at the claim": {target: "t", size: 400 << 10},
		"at the load":  {target: "t", growth: 400 << 10},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(t *testing.T, r *rig) {
				state := r.putBatched(10, func(s *target.Target) { s.Rate = target.Rate{Limit: 1, Per: input.Duration(10 * time.Second)} })
				r.enqueue(10, like)
				pass(5 * time.Second)
				if r.expectSizes(nil, "at first", 2); state.Standing().Claimed != 0 {
					t.Errorf("between requests it is %+v", state.Standing())
				}
				pass(6 * time.Second)
				r.expectSizes(nil, "after the next token", 2, 2)
			})
		})
	}
}

func TestAHoldStopsWhatSharesItsBatchesLimits(t *testing.T) {
	for name, tc := range map[string]struct {
		perKey target.PerKey
		others int
	}{"the target": {target.PerKey{}, 0}, "the key": {target.PerKey{Concurrency: 1}, 5}} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(_ *testing.T, r *rig) {
				r.putBatched(10, func(s *target.Target) { s.PerKey = tc.perKey })
				busy := r.enqueue(5, row{target: "t", key: "busy", answer: answer{status: 429, holdsFor: 3 * time.Second}})
				pass(time.Second)
				r.mend(busy)
				others := r.enqueue(5, row{target: "t", key: "other"})
				pass(time.Second)
				r.expect(others, "during the hold", tc.others, tc.others)
				pass(2 * time.Second)
				r.expect(slices.Concat(busy, others), "after the hold", 15, 10)
			})
		})
	}
}

func TestAnOutageOfBatchesKillsNoJobAndEndsByItself(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.putBatched(10, func(s *target.Target) { s.Concurrency, s.Retry.MaxAttempts = 1, 2 })
		jobs := r.enqueue(200, row{target: "t", answer: answer{status: 503}})
		pass(10 * time.Second)
		if sizes := r.sizes(nil); len(sizes) > 20 || sizes[len(sizes)-1] != 1 {
			t.Errorf("the requests had %v jobs, want few, and probes of one", sizes)
		}
		r.mend(jobs)
		pass(15 * time.Second)
		if _, succeeded := r.tally(jobs); succeeded != 200 {
			t.Errorf("%d jobs succeeded", succeeded)
		}
	})
}

// behindASlowBatch returns the jobs of a batch that has been claimed ahead, and waits for one that takes half a second.
func (r *rig) behindASlowBatch() (state *Target, waiting []*row) {
	state = r.putBatched(5, oneAtATime)
	r.enqueue(100, row{target: "t"})
	r.enqueue(5, row{target: "t", answer: answer{after: 500 * time.Millisecond}})
	waiting = r.enqueue(5, row{target: "t"})
	pass(200 * time.Millisecond)
	if standing := state.Standing(); standing.Waiting != 1 {
		r.fail("it is %+v, want one batch waiting", standing)
	}
	return state, waiting
}

func TestACancelTakesItsJobsWholeBatchOutOfTheQueue(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		state, waiting := r.behindASlowBatch()
		canceled, open := waiting[2], waiting[0].id-1
		r.mu.Lock()
		canceled.fate = lease.Canceled
		r.mu.Unlock()
		if got := state.Cancel([]int64{canceled.id, open}); !slices.Equal(got, []int64{open}) {
			t.Errorf("%v may be open, want job %d", got, open)
		}
		pass(time.Second)
		r.expect(waiting, "at the end", 4, 4)
	})
}

func TestAWaitingBatchFollowsAChangeOfItsTarget(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*target.Target)
		want   []int
	}{
		"smaller":    {func(s *target.Target) { s.Batch.MaxJobs = 2 }, []int{2}},
		"no batches": {func(s *target.Target) { s.Batch = target.Batch{} }, []int{1}},
		"paused":     {func(s *target.Target) { s.Paused = true }, nil},
		"made anew":  {func(s *target.Target) { s.LastOrphan = 107 }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			inRig(t, func(_ *testing.T, r *rig) {
				_, waiting := r.behindASlowBatch()
				r.putBatched(5, func(s *target.Target) { oneAtATime(s); tc.change(s) })
				pass(time.Second)
				r.expectSizes(waiting[0], "with its first job", tc.want...)
				if name != "paused" {
					r.expect(waiting[2:], "its last jobs", 3, 3)
				}
			})
		})
	}
}

func TestAShutdownGivesBackAWaitingBatch(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		_, waiting := r.behindASlowBatch()
		r.scheduler.Stop()
		pass(time.Second)
		if r.expect(waiting, "stopped", 0, 0); !r.scheduler.Drained() || r.state(waiting[4]).claimed {
			t.Error("the batch is still claimed")
		}
	})
}

func TestABatchGoesWithoutAJobThatWasReplaced(t *testing.T) {
	inRig(t, func(t *testing.T, r *rig) {
		r.putBatched(10, nil)
		before := r.enqueue(2, row{target: "t"})
		r.enqueue(1, row{target: "t", replaced: true})
		r.enqueue(2, row{target: "t"})
		pass(100 * time.Millisecond)
		r.expectSizes(nil, "with one of five replaced", 4)
		if claims := r.state(before[0]).claims; claims != 1 {
			t.Errorf("a job beside it was claimed %d times", claims)
		}
	})
}
