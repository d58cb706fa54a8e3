package limits

import (
	"math"
	"time"
)

// For a target that answers within the horizon, a gate claims as many jobs ahead as it expects to start
// in that time, up to maxAhead. Otherwise slots would stand empty during each claim, and claims be small.
const horizon, maxAhead = 200 * time.Millisecond, 1500

// trustFor is how long an answer shows that a target is answering, unless twice the time that it took is longer.
const trustFor = time.Second

// Gate counts one target's jobs in one process, from before their claim to their end.
//
// A job is held from Reserve until Finish or Drop, and open from Start until Finish.
// Held jobs beyond the gate's slots wait to take over the slot of one that finishes.
type Gate struct {
	pool *Pool
	// limit is the most requests that may be open.
	limit        int
	open, held   int
	slots, bytes stake

	cramped, timedOut bool

	// quick is the number of quick answers in about the last horizon, as of lastFinish.
	quick      float64
	lastFinish time.Time

	// earned grows by one with each answer, to twice what was open at the last start, and counts
	// until trustedUntil. So a target that begins to hang takes little credit with it.
	earned, lastOpen int
	trustedUntil     time.Time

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
func (g *Gate) Reach(now time.Time) int { return g.slots.held + min(g.slotRoom(now), g.byteRoom(now)) }

// Reserve returns how many jobs to claim, at most most, and holds that many.
// Follow it with Admit for each job that comes, and Unreserve for the rest.
func (g *Gate) Reserve(now time.Time, most int) int {
	wanted := min(g.limit, g.held+most) - g.slots.held
	slotRoom, byteRoom := g.slotRoom(now), g.byteRoom(now)
	g.cramped = slotRoom < wanted || byteRoom < wanted
	g.pool.slots.take(&g.slots, max(0, min(wanted, slotRoom)), g.pool.slots.loan(g.slots, g.trust(now)))

	n := 0
	if !g.Stocked(now) {
		n = max(0, min(g.slots.held+g.ahead(now)-g.held, most, byteRoom))
	}
	g.hold(n)
	g.trim()
	return n
}

// Squeeze is Reserve for a few jobs that should not wait until a stocked gate needs more.
func (g *Gate) Squeeze(now time.Time, most int) int {
	n := max(0, min(most, g.slots.held+2*maxAhead-g.held, g.byteRoom(now)))
	g.hold(n)
	return n
}

// Stocked reports whether so many jobs wait for a slot that a claim would be too small to pay.
func (g *Gate) Stocked(now time.Time) bool { return g.held > g.slots.held+g.ahead(now)/2 }

// ahead is how many jobs to hold beyond the slots. While slots are scarce there are none, so that each slot
// goes back to the pool when its request ends. A gate that runs on credit, and leaves as much for others, takes nothing scarce.
func (g *Gate) ahead(now time.Time) int {
	pool := &g.pool.slots
	onCredit := g.slots.borrowed == g.slots.held && g.slots.borrowed <= pool.credit()
	if g.limit == 0 || g.slots.held != g.limit || pool.common() < 0 && !onCredit {
		return 0
	}
	return min(int(g.pace(now)), maxAhead)
}

func (g *Gate) pace(now time.Time) float64 {
	return g.quick * math.Exp(-float64(max(0, now.Sub(g.lastFinish)))/float64(horizon))
}

// trust is how many requests the gate's answers entitle it to, on credit.
func (g *Gate) trust(now time.Time) int {
	if now.After(g.trustedUntil) {
		return 0
	}
	return g.earned
}

func (g *Gate) slotRoom(now time.Time) int {
	pool := &g.pool.slots
	room, floor := max(pool.room(g.slots), pool.loan(g.slots, g.trust(now))), 0
	if g.timedOut {
		// Targets that are known to hang leave half the pool to long jobs, and half the reserve to first requests.
		room, floor = max(0, min(pool.common(), pool.size/2-pool.used)), pool.quarter()
	}
	if g.slots.held == 0 && pool.spare() > floor {
		return max(room, 1)
	}
	return room
}

// byteRoom is how many more bodies of nextSize fit.
func (g *Gate) byteRoom(now time.Time) int {
	if !Heavy(g.nextSize) {
		return math.MaxInt32
	}
	pool := &g.pool.bytes
	fit := max(pool.room(g.bytes), g.byteLoan(now)) / g.nextSize
	// A body larger than the whole pool goes alone.
	if g.bytes.held == 0 && g.nextSize <= pool.spare() || pool.used == 0 {
		return max(fit, 1)
	}
	return fit
}

func (g *Gate) byteLoan(now time.Time) int {
	return g.pool.bytes.loan(g.bytes, g.trust(now)*g.nextSize)
}

// Admit takes the bytes for a claimed job's body, if there is room. If there isn't,
// give back that job and those after it, and Unreserve them.
func (g *Gate) Admit(now time.Time, size int) bool {
	if g.nextSize = size; !Heavy(size) {
		return true
	}
	if g.byteRoom(now) == 0 {
		return false
	}
	g.pool.bytes.take(&g.bytes, size, g.byteLoan(now))
	return true
}

// Unreserve lets go of n jobs that were reserved and not admitted.
func (g *Gate) Unreserve(n int) {
	g.hold(-n)
	g.trim()
}

// Drop lets go of an admitted job that was not started.
func (g *Gate) Drop(size int) {
	g.pool.bytes.give(&g.bytes, weight(size))
	g.Unreserve(1)
}

// Vacant reports whether a slot is free.
func (g *Gate) Vacant() bool { return g.open < min(g.slots.held, g.limit) }

// Start opens a request for a held job, in a slot that is Vacant.
func (g *Gate) Start() {
	g.open++
	g.lastOpen = g.open
}

// Finish ends a started job, whose request took this long.
func (g *Gate) Finish(now time.Time, size int, took time.Duration, timedOut bool) {
	g.quick, g.lastFinish, g.timedOut = g.pace(now), now, timedOut
	if !timedOut && took < horizon {
		g.quick++
	}
	if g.earned = min(max(g.trust(now), 1)+1, 2*g.lastOpen); timedOut {
		g.earned = 0
	}
	g.trustedUntil = now.Add(max(trustFor, 2*took))
	g.open--
	g.Drop(size)
}

func (g *Gate) hold(n int) {
	g.held += n
	g.pool.jobs += n
}

// trim gives back the slots that no job can use.
func (g *Gate) trim() {
	keep := min(g.slots.held, g.held, max(g.limit, g.open))
	g.pool.slots.give(&g.slots, g.slots.held-keep)
}
