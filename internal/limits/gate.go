package limits

import (
	"math"
	"time"
)

// For a target that answers within the horizon, a gate claims as many jobs ahead as it expects to start
// in that time, up to maxAhead. Otherwise slots would stand empty during each claim, and claims be small.
const horizon, maxAhead = 200 * time.Millisecond, 1500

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

	cramped, timedOut bool

	// quick is the number of quick answers in about the last horizon, as of lastFinish.
	quick      float64
	lastFinish time.Time

	// nextSize is our guess at the size of the next body: that of the last one seen.
	nextSize int
}

// NewGate returns a gate that is closed until SetLimit opens it.
func (p *Pool) NewGate() *Gate { return &Gate{pool: p} }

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

// Squeeze is Reserve for a few jobs that should not wait until a stocked gate needs more.
func (g *Gate) Squeeze(most int) int {
	n := max(0, min(most, g.slots+2*maxAhead-g.held, g.byteRoom()))
	g.hold(n)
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
	return min(int(g.pace(now)), maxAhead)
}

func (g *Gate) pace(now time.Time) float64 {
	return g.quick * math.Exp(-float64(max(0, now.Sub(g.lastFinish)))/float64(horizon))
}

func (g *Gate) slotRoom() int {
	pool := g.pool.slots
	room, floor := pool.room(g.slots), 0
	if g.timedOut {
		// A target that is known to hang gets one slot of the reserve, from its upper half.
		room, floor = max(0, pool.common()), pool.reserve()/2
	}
	if g.slots == 0 && pool.free() > floor {
		return max(room, 1)
	}
	return room
}

// byteRoom is how many more bodies of nextSize fit.
func (g *Gate) byteRoom() int {
	if !Heavy(g.nextSize) {
		return math.MaxInt32
	}
	pool := g.pool.bytes
	fit := pool.room(g.bytes) / g.nextSize
	// A body larger than the whole pool goes alone.
	if g.bytes == 0 && g.nextSize <= pool.free() || pool.used == 0 {
		return max(fit, 1)
	}
	return fit
}

// Admit takes the bytes for a claimed job's body, if there is room. If there isn't,
// give back that job and those after it, and Unreserve them.
func (g *Gate) Admit(size int) bool {
	if g.nextSize = size; g.byteRoom() == 0 {
		return false
	}
	g.weigh(weight(size))
	return true
}

// Unreserve lets go of n jobs that were reserved and not admitted.
func (g *Gate) Unreserve(n int) {
	g.hold(-n)
	g.trim()
}

// Drop lets go of an admitted job that was not started.
func (g *Gate) Drop(size int) {
	g.weigh(-weight(size))
	g.Unreserve(1)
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
	g.quick, g.lastFinish, g.timedOut = g.pace(now), now, timedOut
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
