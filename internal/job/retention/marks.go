package retention

import "time"

// xidDelay is how long a statement may run before it writes, and so gets a transaction id. It is five lock timeouts.
const xidDelay = 5 * time.Second

// marks say where the live entries of the index finished_by_time begin. The zero value knows nothing.
//
// A batch misses a job that is locked, or whose end has yet to commit. Either way some open transaction has an id.
// So a probe notes an id, and once all transactions below it have ended, the marks go back for what may be left.
type marks struct {
	others, dead mark
	// Every job that finished before settled has committed.
	settled time.Time
	// probeXID was given out after probedAt.
	probeXID uint64
	probedAt time.Time
}

// mark is for one kind of job. All that finished before sure are gone, and the next batch starts at next.
// The two are equal, unless a job between them may have been missed.
type mark struct{ sure, next time.Time }

// owesLookBack reports whether it is time to go back. xmin is the oldest open transaction.
func (m *marks) owesLookBack(xmin uint64) bool {
	return xmin > m.probeXID && (m.others.sure.Before(m.others.next) || m.dead.sure.Before(m.dead.next))
}

// probe goes back, and starts a new probe, if the last one's transactions have ended.
func (m *marks) probe(xmin, xid uint64, now time.Time) {
	if xmin <= m.probeXID {
		return
	}
	m.settled = later(m.settled, m.probedAt.Add(-xidDelay))
	m.probeXID, m.probedAt = xid, now
	m.others.next, m.dead.next = m.others.sure, m.dead.sure
}

// advance moves the mark past a batch that started at next.
func (m *mark) advance(b batch, cutoff, settled time.Time) {
	inStep := m.sure.Equal(m.next)
	switch {
	case b.filled:
		// More jobs may have finished at the same instant.
		m.next = b.last.Time
	case b.jobs > 0:
		m.next = later(b.last.Time.Add(time.Microsecond), earlier(cutoff, settled))
	default:
		// Going on to the cutoff would make an idle dispatcher look back for ever.
		m.next = later(m.next, earlier(cutoff, settled))
	}
	if !inStep {
		return
	}
	m.sure = later(m.sure, earlier(m.next, settled))
	if b.missed.Valid {
		m.sure = earlier(m.sure, b.missed.Time)
	}
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
