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

// Capacity is the size of a Pool.
type Capacity struct {
	Slots, Bytes int
	// Reserve is how many of the slots are kept from targets that hang. It is a fifth if it is 0.
	Reserve int
}

// spareFiles is how many of a process's files are left for all but deliveries.
const spareFiles = 128

// WithinFiles returns the capacity that a process can use under a limit on its open files, and how many idle connections
// it may keep besides. The reserve shrinks last, since it decides how many targets may hang.
func (c Capacity) WithinFiles(files int) (fitted Capacity, idle int) {
	sockets := max(files-spareFiles, files/2, 2)
	if slots := sockets - (sockets+7)/8; slots < c.Slots {
		c.Slots, c.Reserve = slots, min(fifth(c.Slots), slots/2)
	}
	return c, min(c.Slots, sockets-c.Slots)
}

func fifth(size int) int { return min((size+4)/5, size-1) }

// NewPool returns an empty pool.
func NewPool(c Capacity) *Pool {
	if c.Reserve == 0 {
		c.Reserve = fifth(c.Slots)
	}
	return &Pool{slots: budget{size: c.Slots, reserve: c.Reserve}, bytes: budget{size: c.Bytes, reserve: fifth(c.Bytes)}}
}

// Free is the number of slots that any gate could have as its first.
func (p *Pool) Free() int { return p.slots.spare() }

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
