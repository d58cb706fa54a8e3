package lease

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/base/dbtime"
	"github.com/sluice/sluice/internal/db"
)

// Hold stops the deliveries of a key, or with no key of a whole target. Its time is by our clock, and errs on the late side.
type Hold struct {
	Target, Key string
	Until       time.Time
	// Status is that of the answer which asked for it.
	Status int
}

// RateCheckpoint says when the token bucket of a slow rate was empty, for the target's next leader.
// It is kept until the bucket is full again. Its times are by our clock, and err on the late side.
type RateCheckpoint struct {
	Target, Key     string
	EmptyAt, FullAt time.Time
}

// CancelNotice names a claimed job that must not start.
type CancelNotice struct {
	Target string
	Job    int64
}

// mark is a row of sluice.marks, which stores all three, and each Settlement.
type mark struct {
	Target  string      `json:"target"`
	Key     string      `json:"key"`
	Kind    string      `json:"kind"`
	Until   dbtime.Time `json:"until"`
	Status  int         `json:"status"`
	Job     int64       `json:"job_id"`
	Claim   int64       `json:"claim"`
	emptyAt dbtime.Time
}

const targetHoldKind, keyHoldKind, rateKind, cancelKind, settledKind = "target hold", "key hold", "rate", "cancel", "settled"

func (p *Poller) sort(marks []mark) (holds []Hold, checkpoints []RateCheckpoint, cancels []CancelNotice, settled []Settlement) {
	for _, m := range marks {
		switch m.Kind {
		case targetHoldKind, keyHoldKind:
			holds = append(holds, Hold{m.Target, m.Key, p.ours(m.Until), m.Status})
		case rateKind:
			checkpoints = append(checkpoints, RateCheckpoint{m.Target, m.Key, p.ours(m.emptyAt), p.ours(m.Until)})
		case cancelKind:
			cancels = append(cancels, CancelNotice{m.Target, m.Job})
		case settledKind:
			settled = append(settled, Settlement{Ref{m.Job, m.Claim}, m.Target, m.Status})
		}
	}
	return holds, checkpoints, cancels, settled
}

// WriteLimits stores holds, which come to every dispatcher with its next poll, and checkpoints.
func (l *Lease) WriteLimits(ctx context.Context, holds []Hold, checkpoints []RateCheckpoint) error {
	var targets, keys, kinds []string
	var statuses []int16
	var untils, empties []int64
	now := time.Now()
	add := func(target, key, kind string, status int, until, emptyAt time.Time) {
		targets, keys, kinds = append(targets, target), append(keys, key), append(kinds, kind)
		statuses = append(statuses, int16(status))
		untils, empties = append(untils, until.Sub(now).Microseconds()), append(empties, emptyAt.Sub(now).Microseconds())
	}
	for _, h := range holds {
		kind := keyHoldKind
		if h.Key == "" {
			kind = targetHoldKind
		}
		add(h.Target, h.Key, kind, h.Status, h.Until, now)
	}
	for _, c := range checkpoints {
		add(c.Target, c.Key, rateKind, 0, c.FullAt, c.EmptyAt)
	}
	tx := l.begin(db.Mode{})
	tx.Queue(writeMarksSQL, targets, keys, kinds, statuses, untils, empties)
	return tx.Commit(ctx, l.Pool)
}

// Limits returns what has not ended of the holds of some targets, and of the checkpoints of others.
func (p *Poller) Limits(ctx context.Context, holdsOf, checkpointsOf []string) ([]Hold, []RateCheckpoint, error) {
	targets := slices.Concat(holdsOf, holdsOf, checkpointsOf)
	kinds := slices.Concat(
		slices.Repeat([]string{targetHoldKind}, len(holdsOf)),
		slices.Repeat([]string{keyHoldKind}, len(holdsOf)),
		slices.Repeat([]string{rateKind}, len(checkpointsOf)),
	)
	var marks []mark
	tx := p.lease.begin(db.Mode{Read: true})
	tx.Queue(marksSQL, targets, kinds).Query(db.Each(func(rows pgx.Rows) error {
		var m mark
		err := rows.Scan(&m.Target, &m.Key, &m.Kind, &m.Until, &m.emptyAt)
		marks = append(marks, m)
		return err
	}))
	if err := tx.Commit(ctx, p.lease.Pool); err != nil {
		return nil, nil, err
	}
	holds, checkpoints, _, _ := p.sort(marks)
	return holds, checkpoints, nil
}

// ConfirmCancels tells whoever canceled these jobs that none of them will start under this lease.
func (l *Lease) ConfirmCancels(ctx context.Context, jobs []int64) error {
	tx := l.begin(db.Mode{Lossy: true})
	tx.Queue(heedCancelsSQL, l.ID, jobs)
	return tx.Commit(ctx, l.Pool)
}
