package job

import (
	"context"
	_ "embed"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/db"
)

var (
	//go:embed sql/match.sql
	matchSQL string
	//go:embed sql/span.sql
	spanSQL string
	//go:embed sql/scope.sql
	scopeSQL string
)

const (
	// window is the most jobs that one statement looks at.
	window = 5000
	// idSkew is how much earlier a job may have been made than one with a lower id: a batch reads the clock before it draws its ids.
	idSkew = 10 * time.Second
	// fewTargets is the most whose jobs are merged from their own parts of an index, to pass over the other teams'.
	fewTargets = 32
)

type matchArgs struct {
	*Filter
	Low, High    int64
	Window, Most int
	// EventID is the number of the filter's event.
	EventID pgtype.Int8
	// Scope is null for every target. Targets are those of the scope, if they are few.
	Scope, Targets []string
}

// source is an index that gives jobs in the order of their ids. The parameters are those of match.sql.
type source struct {
	table, id string
	// where picks the index. plausible is the part of the filter that can be tested on this table's row, without a join.
	where, plausible string
}

var (
	allJobs              = source{"jobs", "id", "true", "true"}
	jobsOfParent         = source{"jobs", "id + 0", "parent = @parent", "true"}
	jobsOfTarget         = source{"jobs", "id + 0", "target = @target", "true"}
	jobsOfKey            = source{"jobs", "id + 0", "key = @key and key <> ''", "true"}
	jobsOfIdempotencyKey = source{"jobs", "id + 0", "idempotency_key = @idempotency_key and idempotency_key <> ''", "true"}
	jobsOfEvent          = source{"jobs", "id + 0", "event_id = @event_id and event_id > 0", "true"}
	jobsOfTenant         = source{"jobs", "id + 0", "tenant = @tenant and tenant <> ''", "true"}
	finishedJobs         = source{"finished", "job_id", "true", inFinished}
	waitingJobs          = source{"queue", "job_id", "true", inQueue}
	runningJobs          = source{"queue", "job_id + 0", "owner is not null", inQueue}
)

const (
	inQueue    = "(target <> @target or key <> @key or sluice.job_state(null, owner, due_at) <> all (@states::text[])) is not true"
	inFinished = "(state <> all (@states::text[]) or finished_at < @finished_since or finished_at >= @finished_until) is not true"
)

// path is sources that between them hold every match once.
type path []source

// query returns the path's jobs from @low to @high, in order.
func (p path) query(d direction) string {
	parts := make([]string, len(p))
	for i, s := range p {
		parts[i] = "select " + s.id + ", " + s.plausible + " from sluice." + s.table +
			" where " + s.where + " and " + s.id + " between @low::bigint and @high::bigint order by 1 " + string(d)
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return "(" + strings.Join(parts, " limit @window) union all (") + " limit @window) order by 1 " + string(d)
}

// paths returns those that are likely to hold the fewest jobs besides the matches. There are several for
// a key or a tenant and something else, since either may have millions of jobs and the other a handful.
func (f *Filter) paths() (paths []path) {
	switch {
	case f.IdempotencyKey.Valid:
		return []path{{jobsOfIdempotencyKey}}
	case f.Parent.Valid:
		return []path{{jobsOfParent}}
	case f.Event.Valid:
		return []path{{jobsOfEvent}}
	}
	if f.Key.Valid && f.Key.String != "" {
		paths = append(paths, path{jobsOfKey})
	}
	if f.Tenant.Valid {
		paths = append(paths, path{jobsOfTenant})
	}
	if general := f.path(); paths == nil || general[0] != allJobs {
		paths = append(paths, general)
	}
	return paths
}

// path goes by the filter's states, target and times.
func (f *Filter) path() (p path) {
	has := func(state string) bool { return slices.Contains(f.States, state) }
	switch {
	case f.wantsSuccesses() && f.Target.Valid:
		return path{jobsOfTarget}
	case f.States == nil && !f.FinishedSince.Valid && !f.FinishedUntil.Valid:
		return path{allJobs}
	case f.wantsSuccesses():
		p = path{finishedJobs}
	default:
		where := " and state <> 'succeeded'"
		if f.Target.Valid {
			where = " and target = @target"
		}
		for i, state := range f.States {
			if Finished(state) {
				p = append(p, source{"finished", "job_id + 0", fmt.Sprintf("state = (@states::text[])[%d]", i+1) + where, inFinished})
			}
		}
	}
	if has(Ready) || has(Scheduled) {
		return append(p, waitingJobs)
	} else if has(Running) {
		return append(p, runningJobs)
	}
	return p
}

// wantsSuccesses reports whether a job that succeeded may match. Those are most jobs, and have no index of their own.
func (f *Filter) wantsSuccesses() bool {
	return f.States == nil || slices.Contains(f.States, Succeeded)
}

type direction string

const oldestFirst, newestFirst direction = "asc", "desc"

// walk goes through the jobs that match a filter, a window at a time.
type walk struct {
	pool      *pgxpool.Pool
	by        access.Caller
	filter    Filter
	direction direction
	// low and high are the first and last id still to be looked at.
	low, high int64
	// narrowed is the database's time when narrow set them.
	narrowed time.Time
	// steps counts the windows. The paths take turns, and each leaves the other less to look at.
	steps int
	// targets has those of the caller's scope that have jobs, if they are few and the filter names none.
	targets []string
	// event is the number of the filter's event.
	event pgtype.Int8
}

func newWalk(pool *pgxpool.Pool, by access.Caller, f *Filter, d direction) *walk {
	return &walk{pool: pool, by: by, filter: *f, direction: d, low: 1, high: math.MaxInt64}
}

func (w *walk) done() bool { return w.low > w.high }

// narrow leaves out the ids that the filter's times rule out, and those of jobs that are made from now on.
func (w *walk) narrow(ctx context.Context) error {
	f := w.filter
	since, until, finishedSince := f.Since, f.Until, f.FinishedSince
	since.Time, until.Time = since.Time.Add(-idSkew), until.Time.Add(idSkew)
	if f.Parent.Valid || f.IdempotencyKey.Valid || f.Event.Valid || !f.wantsSuccesses() {
		// These have their own indexes, which are shorter than the list of all that finished.
		finishedSince = pgtype.Timestamptz{}
	}
	var low, high int64
	err := db.Reading.QueryRow(ctx, w.pool, spanSQL, since, until, finishedSince, 4*window).Scan(&low, &high, &w.narrowed)
	if err != nil {
		return err
	}
	w.low, w.high = max(w.low, low), min(w.high, high)
	return nil
}

// begin looks up what the filter and the caller's scope stand for.
func (w *walk) begin(ctx context.Context) (err error) {
	f, scope := &w.filter, w.by.Scope()
	if f.Event.Valid {
		// Whoever may see a job sees its event's id, whatever the topic.
		event, err := findEvent(ctx, w.pool, f.Event.String, nil)
		if err != nil {
			return err
		}
		w.event = pgtype.Int8{Int64: event.number, Valid: true}
	}
	if f.Parent.Valid {
		f.Parent.String, err = Resolve(ctx, w.pool, w.by, f.Parent.String)
		return err
	}
	if scope == nil || f.Target.Valid || f.IdempotencyKey.Valid || f.Event.Valid {
		return nil
	}
	var all bool
	if err := db.Reading.QueryRow(ctx, w.pool, scopeSQL, []string(scope), fewTargets+1).Scan(&w.targets, &all); err != nil {
		return err
	}
	if !all {
		w.targets = nil
	} else if len(w.targets) == 0 {
		w.low, w.high = 1, 0
	}
	return nil
}

// paths adds to the filter's own the jobs of the scope's targets.
func (w *walk) paths() []path {
	var own path
	for i := range w.targets {
		own = append(own, source{"jobs", "id + 0", fmt.Sprintf("target = (@targets::text[])[%d]", i+1), "true"})
	}
	if own == nil {
		return w.filter.paths()
	}
	return append([]path{own}, slices.DeleteFunc(w.filter.paths(), func(p path) bool { return p[0] == allJobs })...)
}

// next returns the ids of up to most matches. There may be none, though the walk is not done.
func (w *walk) next(ctx context.Context, most int) (ids []int64, err error) {
	if w.steps == 0 {
		if err := w.begin(ctx); err != nil || w.done() {
			return nil, err
		}
	}
	args := &matchArgs{Filter: &w.filter, Low: w.low, High: w.high, Window: window, Most: most, EventID: w.event, Targets: w.targets}
	if scope := w.by.Scope(); scope != nil {
		args.Scope = scope.Like()
	}
	paths := w.paths()
	from := paths[w.steps%len(paths)].query(w.direction)
	w.steps++
	var last *int64
	tx := db.Begin(db.Reading)
	match := db.NewQuery[matchArgs](strings.Replace(matchSQL, "{{source}}", from, 1))
	match.Queue(tx, args).QueryRow(func(row pgx.Row) error { return row.Scan(&ids, &last) })
	if err := tx.Commit(ctx, w.pool); err != nil {
		return nil, err
	}
	switch {
	case last == nil:
		w.low, w.high = 1, 0
	case w.direction == oldestFirst:
		w.low = *last + 1
	default:
		w.high = *last - 1
	}
	return ids, nil
}
