// Package limits decides how many requests may be open. It does no I/O, and takes the time as an argument.
//
// A [Share] is one dispatcher's part of a target's fleet-wide concurrency. A [Gate]
// enforces that part in memory, with slots and bytes that it draws from the process's [Pool].
//
// Nothing here is safe for concurrent use.
package limits

// lightBody is the size up to which a body isn't counted in bytes. The number of slots
// bounds these, and so large bodies that hang can't hold up small ones.
const lightBody = 16 << 10

// Pool is the slots and the body bytes of one process.
//
// A fifth of each is a reserve, so that targets that hang can't take it all. Any target
// may draw on the rest. Of the reserve, a target gets one request to show that it answers,
// and more only as it does.
type Pool struct {
	slots, bytes budget
	// jobs counts what all the gates hold.
	jobs int
}

type budget struct{ size, used int }

func (b budget) free() int    { return b.size - b.used }
func (b budget) reserve() int { return min((b.size+4)/5, b.size-1) }

// common is what is free above the reserve. It is negative while the reserve is in use.
func (b budget) common() int { return b.free() - b.reserve() }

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
