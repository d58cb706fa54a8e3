// Package limits decides which requests may start. It does no I/O, and takes the time as an argument.
//
// A [Share] is one dispatcher's part of a target's fleet-wide concurrency. A [Gate]
// enforces that part in memory, with slots and bytes that it draws from the process's [Pool].
//
// Rates and per-key limits can't be divided, so a target that has them gives all its slots to
// one holder. There a [Flow] keeps the accounts, and a [Line] lets the keys take turns.
// A [Breaker] stops a target that is down.
//
// Nothing here is safe for concurrent use.
package limits

// lightBody is the size up to which a body isn't counted in bytes. The number of slots
// bounds these, and so large bodies that hang can't hold up small ones.
const lightBody = 16 << 10

// Pool is the slots and the body bytes of one process.
type Pool struct {
	slots, bytes budget
	// jobs counts what all the gates hold.
	jobs int
}

// budget is something that targets which hang must not use up. Four fifths of it are
// common, for whoever comes first. The rest is a reserve, for those that hold little.
type budget struct{ size, used int }

func (b budget) free() int    { return b.size - b.used }
func (b budget) reserve() int { return min((b.size+4)/5, b.size-1) }

// common is what is free above the reserve. It is negative while the reserve is in use.
func (b budget) common() int { return b.free() - b.reserve() }

// room is how much more a target that holds this much may take now.
//
// A target may draw on the reserve until it holds a quarter of it, and that allowance falls with
// the cube of what is left. So the first few get plenty, and it takes very many to empty it.
func (b budget) room(held int) int {
	left := min(1, float64(b.free())/float64(max(1, b.reserve())))
	allowance := int(float64(b.reserve()) / 4 * left * left * left)
	// Half the way, because taking lowers the allowance.
	return max(0, b.common(), (allowance-held+1)/2)
}

// NewPool returns a pool of this many slots and bytes.
func NewPool(slots, bytes int) *Pool {
	return &Pool{slots: budget{size: slots}, bytes: budget{size: bytes}}
}

// Free is the number of slots that no gate has.
func (p *Pool) Free() int { return p.slots.free() }

// Empty reports whether no gate holds a job.
func (p *Pool) Empty() bool { return p.jobs == 0 }

// Heavy reports whether a body of this size counts against the bytes.
func Heavy(size int) bool { return size > lightBody }

func weight(size int) int {
	if Heavy(size) {
		return size
	}
	return 0
}
