package limits

import (
	"math"
	"time"
)

// horizon is how far ahead a gate claims for a target that answers faster than this.
// Without it, slots would stand empty during each claim.
const horizon = 100 * time.Millisecond

// Gate counts one target's jobs in one process, from before their claim to their end.
//
// A job is held from Reserve until Finish or Drop, and open from Start until Finish.
// Held jobs beyond the gate's slots wait to take over the slot of one that finishes.
type Gate struct {
	pool *Pool
	// limit is the most requests that may be open.
	limit             int
	open, slots, held int
	bytes             int

	// window is how many slots the target has earned while the pool is down to its reserve. It
	// doubles with each round of answers, and falls back when there is not the work to fill it.
	window   int
	cramped  bool
	timedOut bool

	// quick is the number of quick answers in about the last horizon, as of lastFinish.
	quick      float64
	lastFinish time.Time

	// nextSize is our guess at the next body's size. It is certain if that body was refused.
	nextSize int
	refused  bool
}

// NewGate returns a gate that is closed until SetLimit opens it.
func (p *Pool) NewGate() *Gate { return &Gate{pool: p, window: 1} }

// SetLimit sets how many requests may be open. Those over it finish.
func (g *Gate) SetLimit(limit int) {
	g.limit = limit
	g.trim()
}

// Limit is the most requests that may be open.
func (g *Gate) Limit() int { return g.limit }

// Open is the number of requests under way.
func (g *Gate) Open() int { return g.open }

// Held is the number of jobs reserved or claimed, and not finished.
func (g *Gate) Held() int { return g.held }

// Cramped reports whether the pool, and not the limit, cut the last Reserve short.
func (g *Gate) Cramped() bool { return g.cramped }

// Reach is how many slots the pool would let the gate have now.
func (g *Gate) Reach() int { return g.slots + min(g.slotRoom(), g.byteRoom()) }

// Reserve returns how many jobs to claim, at most most, and holds that many.
// Follow it with Admit for each job that comes, and Unreserve for the rest.
func (g *Gate) Reserve(now time.Time, most int) int {
	if g.held == 0 && now.Sub(g.lastFinish) > horizon {
		g.window = 1
	}
	wanted := min(g.limit-g.slots, g.held+most-g.slots)
	slotRoom, byteRoom := g.slotRoom(), g.byteRoom()
	grow := max(0, min(wanted, slotRoom))
	g.cramped = slotRoom < wanted || byteRoom < wanted
	g.slots += grow
	g.pool.slots.used += grow

	n := 0
	if !g.Stocked(now) {
		n = max(0, min(g.slots+g.ahead(now)-g.held, most, byteRoom))
	}
	g.hold(n)
	g.trim()
	return n
}

// Stocked reports whether so many jobs wait for a slot that a claim would be too small to pay.
func (g *Gate) Stocked(now time.Time) bool { return g.held > g.slots+g.ahead(now)/2 }

// ahead is how many jobs to hold beyond the slots. While slots are scarce there are none,
// so that each slot goes back to the pool when its request ends.
func (g *Gate) ahead(now time.Time) int {
	if g.limit == 0 || g.slots != g.limit || g.pool.slots.common() < 0 {
		return 0
	}
	return int(g.pace(now))
}

func (g *Gate) pace(now time.Time) float64 {
	return g.quick * math.Exp(-float64(max(0, now.Sub(g.lastFinish)))/float64(horizon))
}

func (g *Gate) slotRoom() int {
	pool := g.pool.slots
	free := pool.free()
	if g.timedOut {
		// The lower half of the reserve is for targets that aren't known to hang.
		free -= (pool.reserve() + 1) / 2
	}
	earned := min(g.window-g.slots, (free-g.slots+1)/2)
	return max(0, pool.common(), earned)
}

// byteRoom is how many more bodies would fit, going by the last one seen.
func (g *Gate) byteRoom() int {
	switch fit := g.pool.bytes.common() / max(1, g.nextSize); {
	case !Heavy(g.nextSize):
		return math.MaxInt32
	case fit > 0:
		return fit
	case g.refused && !g.fits(g.nextSize):
		return 0
	}
	return 1
}

func (g *Gate) fits(size int) bool {
	pool := g.pool.bytes
	// A body larger than the whole pool goes alone.
	return !Heavy(size) || size <= pool.common() || g.bytes == 0 && size <= pool.free() || pool.used == 0
}

// Admit takes the bytes for a claimed job's body, if there is room. If there isn't,
// give back that job and those after it, and Unreserve them.
func (g *Gate) Admit(size int) bool {
	g.nextSize, g.refused = size, !g.fits(size)
	if !g.refused {
		g.weigh(weight(size))
	}
	return !g.refused
}

// Unreserve lets go of n jobs that were reserved and not admitted.
func (g *Gate) Unreserve(n int) {
	g.letGo(n)
	if n > 0 {
		g.window = min(g.window, 2*g.held+1)
	}
}

// Drop lets go of an admitted job that was not started.
func (g *Gate) Drop(size int) {
	g.weigh(-weight(size))
	g.letGo(1)
}

// Start opens a request for a held job, if a slot is free.
func (g *Gate) Start() bool {
	if g.open >= min(g.slots, g.limit) {
		return false
	}
	g.open++
	return true
}

// Finish ends a started job, whose request took this long.
func (g *Gate) Finish(now time.Time, size int, took time.Duration, timedOut bool) {
	switch g.timedOut = timedOut; {
	case timedOut:
		g.window = 1
	case g.cramped:
		g.window = max(g.window, g.open) + 1
	}
	g.quick, g.lastFinish = g.pace(now), now
	if !timedOut && took < horizon {
		g.quick++
	}
	g.open--
	g.Drop(size)
}

func (g *Gate) hold(n int) {
	g.held += n
	g.pool.jobs += n
}

func (g *Gate) letGo(n int) {
	g.hold(-n)
	g.trim()
}

func (g *Gate) weigh(bytes int) {
	g.bytes += bytes
	g.pool.bytes.used += bytes
}

// trim gives back the slots that no job can use.
func (g *Gate) trim() {
	keep := min(g.slots, g.held, max(g.limit, g.open))
	g.pool.slots.used -= g.slots - keep
	g.slots = keep
}
