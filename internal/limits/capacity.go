// Package limits decides which requests may start. It does no I/O, and takes the time as an argument.
//
// A [Share] is one dispatcher's part of a target's fleet-wide concurrency. [Slots]
// enforce that part in memory, and draw on the process's [Capacity].
//
// Rates and per-key limits can't be divided, so a target that has them gives all its slots to
// one leader. There [KeyLimits] keep the accounts, and a [StartQueue] lets the keys take turns.
// A [Breaker] stops a target that is down.
//
// All of them count requests. Where a comment says "job", a batch of jobs counts as one.
// Nothing here is safe for concurrent use.
package limits

// lightBody is the size up to which a body isn't counted in bytes. The number of slots
// bounds these, and so large bodies that hang can't hold up small ones.
const lightBody = 16 << 10

// Capacity is the slots and the body bytes of one process.
type Capacity struct {
	slots, bytes budget
	// jobs counts the claimed jobs of all targets.
	jobs int
}

// Size is the size of a Capacity.
type Size struct {
	Slots, Bytes int
	// Reserve is how many of the slots are kept from targets that hang. It is a fifth if it is 0.
	Reserve int
}

// spareFiles is how many of a process's files are left for all but deliveries.
const spareFiles = 128

// WithinFiles returns the size that a process can use under a limit on its open files, and how many idle connections
// it may keep besides. The reserve shrinks last, since it decides how many targets may hang.
func (size Size) WithinFiles(files int) (fitted Size, idle int) {
	sockets := max(files-spareFiles, files/2, 2)
	if slots := sockets - (sockets+7)/8; slots < size.Slots {
		size.Slots, size.Reserve = slots, min(fifth(size.Slots), slots/2)
	}
	return size, min(size.Slots, sockets-size.Slots)
}

func fifth(n int) int { return min((n+4)/5, n-1) }

// NewCapacity returns a capacity of which nothing is in use.
func NewCapacity(size Size) *Capacity {
	if size.Reserve == 0 {
		size.Reserve = fifth(size.Slots)
	}
	return &Capacity{
		slots: budget{size: size.Slots, reserve: size.Reserve},
		bytes: budget{size: size.Bytes, reserve: fifth(size.Bytes)},
	}
}

// Free is the number of slots that any target could have as its first.
func (c *Capacity) Free() int { return c.slots.spare() }

// Empty reports whether no target has a claimed job.
func (c *Capacity) Empty() bool { return c.jobs == 0 }

// Heavy reports whether a body of this size counts against the bytes.
func Heavy(size int) bool { return size > lightBody }

func weight(size int) int {
	if Heavy(size) {
		return size
	}
	return 0
}
