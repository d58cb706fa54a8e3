//go:build unix

package chaos

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/testkit/chaos/check"
	"github.com/sluice/sluice/internal/testkit/pgtest"
)

// trouble is a fault in force on a link or a target. A nil one does nothing.
type trouble struct {
	kind check.Kind
	over chan struct{}
	// hit is set once the fault has caught something.
	hit atomic.Bool

	mu            sync.Mutex
	rng           *rand.Rand
	silenced      map[*pgtest.Link]bool
	firstSilenced time.Time
}

// cause puts a step's trouble in place until it has caught something, and then for the step's length.
func (r *round) cause(place *atomic.Pointer[trouble], s step) {
	t := &trouble{
		kind: s.kind, over: make(chan struct{}),
		rng: rand.New(rand.NewPCG(s.seed, 0)), silenced: map[*pgtest.Link]bool{},
	}
	place.Store(t)
	defer close(t.over)
	defer place.Store(nil)
	r.await(fmt.Sprintf("the %s of %s to catch something", s.kind, s.victim), t.hit.Load)
	r.sleep(s.length)
}

// strikes is true the first time, and then once in n times.
func (t *trouble) strikes(n int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.draw(n)
}

func (t *trouble) draw(n int) bool { return !t.hit.Swap(true) || t.rng.IntN(n) == 0 }

// committed is the server's message that confirms a commit.
var committed = []byte("C\x00\x00\x00\x0bCOMMIT\x00")

// passes is a pgtest.Tap. It may hold up bytes, or the news that one side has closed. What it holds is
// delivered in the end, as TCP would: so a statement may run long after its client gave up.
func (t *trouble) passes(link *pgtest.Link, answer []byte) bool {
	switch {
	case t == nil:
	case t.kind == check.LostAnswer && bytes.Contains(answer, committed):
		return !t.strikes(3)
	case t.kind == check.Slow:
		time.Sleep(t.delay())
	case t.kind == check.Partition, t.kind == check.Silence && t.silences(link):
		t.hit.Store(true)
		<-t.over
	}
	return true
}

func (t *trouble) delay() time.Duration {
	t.hit.Store(true)
	t.mu.Lock()
	defer t.mu.Unlock()
	return between(t.rng, 10*time.Millisecond, 100*time.Millisecond)
}

// silences picks among the connections that were open when the first was picked. New ones work.
func (t *trouble) silences(link *pgtest.Link) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.silenced) == 0 {
		t.firstSilenced = time.Now()
	}
	if _, decided := t.silenced[link]; !decided {
		t.silenced[link] = !link.Opened.After(t.firstSilenced) && t.draw(3)
	}
	return t.silenced[link]
}

// sabotage returns what the target does to a request, if anything.
func (t *trouble) sabotage() check.Kind {
	if t == nil || !t.strikes(4) && t.kind != check.Outage {
		return ""
	}
	return t.kind
}

func between(rng *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(rng.Int64N(int64(most-least)+1))
}
