package governor

import (
	"cmp"
	"context"
	_ "embed"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/dbwatch/sqltag"
)

// cancelGrace is how long a canceled statement has to stop before its session is ended, and how soon a refused signal is tried again.
const cancelGrace = 5 * time.Second

//go:embed sql/govern.sql
var governSQL string

var governQuery = db.NewQuery[governArgs](governSQL)

type governArgs struct {
	*transaction
	Holder, Revision int64
	Budget, Offence  string
	LookedAt         time.Time
	CancelGrace      time.Duration
	Tags             sqltag.Tags
}

var actionsTotal = func() *prometheus.CounterVec {
	total := promauto.NewCounterVec(prometheus.CounterOpts{
		Name: "sluice_governor_actions_total",
		Help: "Statements canceled and sessions terminated for a budget, or only warned of, or refused for lack of privilege.",
	}, []string{"action", "result"})
	// A series that starts at 1 hides that first increase from an alert.
	for _, action := range []string{"cancel", "terminate"} {
		for _, result := range []string{"done", "warned", "refused"} {
			total.WithLabelValues(action, result)
		}
	}
	return total
}()

// offenceKey identifies an offence, so that the governor need not send it again. The database would ignore a repeat anyway.
type offenceKey struct {
	identity
	revision   int64
	queryStart int64
	active     bool
}

func (o offence) key() offenceKey {
	key := offenceKey{identity: o.identity(), revision: o.rule.Revision}
	if o.rule.Mode == Enforce {
		key.queryStart, key.active = o.QueryStart.UnixMicro(), o.Active
	}
	return key
}

// act deals with each offence of the scene that hasn't just been dealt with. It goes on after a failure, and returns the first.
func (g *governor) act(ctx context.Context) (err error) {
	earlier := g.handled
	g.handled = map[offenceKey]time.Time{}
	for _, o := range g.scene.offences() {
		key := o.key()
		if at, ok := earlier[key]; ok && (o.rule.Mode != Enforce || g.scene.now.Sub(at) < g.cancelGrace) {
			g.handled[key] = at
			continue
		}
		at, failure := g.signal(ctx, o)
		if failure == nil && !at.IsZero() {
			g.handled[key] = at
		}
		err = cmp.Or(err, failure)
	}
	return err
}

// signal has a transaction of its own, since a rollback would take back the record and not the signal.
// It returns the database's time afterwards, or zero if the offence has passed.
func (g *governor) signal(ctx context.Context, o offence) (at time.Time, err error) {
	var action, reason, result string
	tx := db.Begin(db.Mode{Lossy: true})
	governQuery.Queue(tx, &governArgs{
		transaction: o.transaction, Tags: o.tags, Budget: o.rule.Name, Revision: o.rule.Revision, Offence: o.reason,
		Holder: g.id, LookedAt: g.scene.now, CancelGrace: g.cancelGrace,
	}).Query(db.Each(func(rows pgx.Rows) error { return rows.Scan(&action, &reason, &result, &at) }))
	err = tx.Commit(ctx, g.pool)
	if result != "" {
		actionsTotal.WithLabelValues(action, result).Inc()
		g.log.Warn("a query is over its budget", "budget", o.rule.Name, "action", action, "reason", reason, "result", result,
			"pid", o.PID, "role", o.Role, "application_name", o.ApplicationName, "tags", o.tags.String(),
			"duration_ms", at.Sub(o.Began).Milliseconds())
	}
	return at, err
}
