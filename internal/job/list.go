package job

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/wire"
)

// searchTime is how long a page is searched for, before what has been found is returned.
const searchTime = 2 * time.Second

// Listed is a job in a list.
type Listed struct {
	Details
	LastAttempt *Try `json:"last_attempt" ref:"Attempt" doc:"Without its response."`
}

// Cursor is where a list goes on: the highest id of its next page. 0 is its start, and its end.
type Cursor int64

func (c Cursor) String() string {
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint64(nil, uint64(c)))
}

// ReadCursor undoes Cursor.String. An empty value is the start.
func ReadCursor(v input.Value) (Cursor, error) {
	if len(v.Raw()) == 0 {
		return 0, nil
	}
	raw, err := base64.RawURLEncoding.DecodeString(string(v.Raw()))
	if err != nil || len(raw) != 8 || int64(binary.BigEndian.Uint64(raw)) <= 0 {
		return 0, wire.ErrCursor
	}
	return Cursor(binary.BigEndian.Uint64(raw)), nil
}

// List returns up to limit jobs that match, newest first. If they are few and no index
// leads to them, the page may be short, or empty, though next is not 0.
func List(ctx context.Context, pool *pgxpool.Pool, f *Filter, from Cursor, limit int) (jobs []Listed, next Cursor, err error) {
	ids, next, err := findPage(ctx, pool, f, from, limit, time.Now().Add(searchTime))
	if err != nil {
		return nil, 0, err
	}
	found, err := read(ctx, pool, ids, brief)
	jobs = make([]Listed, 0, len(found))
	for _, j := range found {
		if f.States != nil && !slices.Contains(f.States, j.State) {
			continue // The job has changed state since it was found.
		}
		listed := Listed{Details: j.Details}
		if len(j.Attempts) > 0 {
			listed.LastAttempt = &j.Attempts[0].Try
		}
		jobs = append(jobs, listed)
	}
	return jobs, next, err
}

func findPage(
	ctx context.Context, pool *pgxpool.Pool, f *Filter, from Cursor, limit int, until time.Time,
) (ids []int64, next Cursor, err error) {
	if err := f.check(); err != nil {
		return nil, 0, err
	}
	w := newWalk(pool, f, newestFirst)
	if from != 0 {
		w.high = int64(from)
	}
	if f.Since.Valid || f.Until.Valid || f.FinishedSince.Valid {
		if err := w.narrow(ctx); err != nil {
			return nil, 0, err
		}
	}
	for !w.done() {
		// Asking for one more than the limit tells whether there is another page.
		found, err := w.next(ctx, limit+1-len(ids))
		if err != nil {
			return nil, 0, err
		}
		ids = append(ids, found...)
		if len(ids) > limit {
			return ids[:limit], Cursor(ids[limit-1] - 1), nil
		}
		if !w.done() && time.Now().After(until) {
			return ids, Cursor(w.high), nil
		}
	}
	return ids, 0, nil
}
