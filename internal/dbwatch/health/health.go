// Package health watches the queue and its database, and says what is wrong and what to do. docs/reference/health.md is its manual.
//
// Every service calls [Run], which keeps a day of samples and feeds the gauges. A check reads how things stand now, and
// a few of those samples, into facts. Each finding is then a pure function of the facts.
package health

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/base/human"
	"github.com/sluice/sluice/internal/db"
)

const checkTimeout = 3 * time.Second

// Config is what the checks go by.
type Config struct {
	// HorizonWarn is how long the vacuum horizon may be held back before a warning.
	HorizonWarn time.Duration
	// KeyIDs are those of this process's SLUICE_ENCRYPTION_KEYS.
	KeyIDs []string
}

// window is how far back a trend is judged.
func (c Config) window() time.Duration { return min(c.HorizonWarn, 5*time.Minute) }

// interval is the time between samples.
func (c Config) interval() time.Duration {
	return max(c.window()/20, 100*time.Millisecond).Truncate(time.Millisecond)
}

// brief is how long a transaction, a lock or a job's wait may last and be of no account.
func (c Config) brief() time.Duration { return 2 * c.interval() }

// Status is how bad a finding is.
type Status string

// The statuses, from best to worst.
const (
	OK       Status = "ok"
	Warn     Status = "warn"
	Critical Status = "critical"
)

// Finding is one check's answer. Its texts are valid UTF-8 with no control character but the line breaks in Advice,
// where a line that begins with two spaces is a command to paste.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status" ref:"HealthStatus"`
	Detail string `json:"detail"`
	Advice string `json:"advice" doc:"A line that begins with two spaces is a command to paste."`
	// Unchecked marks one that is OK only because the check could not be made.
	Unchecked bool `json:"-"`
}

// Report has the findings, and the status of the worst.
type Report struct {
	Status   Status    `json:"status" ref:"HealthStatus" doc:"That of the worst finding."`
	Findings []Finding `json:"findings"`
}

// checks are in the order of the report. Users' alerts depend on the names.
var checks = []struct {
	name  string
	judge func(*facts) Finding
	// primary marks one that a standby can't answer, since it has its own sessions and statistics.
	primary bool
}{
	{"database", (*facts).database, false},
	{"horizon", (*facts).horizon, true},
	{"dead_tuples", (*facts).deadTuples, true},
	{"table_size", (*facts).tableSize, false},
	{"autovacuum", (*facts).autovacuum, true},
	{"transaction_id_age", (*facts).transactionIDAge, false},
	{"timeouts", (*facts).timeouts, true},
	{"visibility", (*facts).visibility, false},
	{"dispatchers", (*facts).dispatchers, false},
	{"backlog", (*facts).backlog, false},
	{"oldest_due", (*facts).oldestDue, false},
	{"claim_time", (*facts).claimTime, false},
	{"breakers", (*facts).breakers, false},
	{"schedules", (*facts).schedules, false},
	{"budgets", (*facts).budgets, false},
	{"settings", (*facts).storedSettings, false},
	{"secrets", (*facts).secrets, false},
}

var onlyOnPrimary = unchecked("This was not checked, because only the primary can tell.", "Run sluice doctor against the primary.")

func found(status Status, detail string, advice ...string) Finding {
	return Finding{Status: status, Detail: detail, Advice: lines(advice...)}
}

func unchecked(detail, advice string) Finding {
	return Finding{Status: OK, Detail: detail, Advice: advice, Unchecked: true}
}

func (r *Report) add(check string, f Finding) {
	f.Check = check
	r.Findings = append(r.Findings, f)
	if order := []Status{OK, Warn, Critical}; slices.Index(order, f.Status) > slices.Index(order, r.Status) {
		r.Status = f.Status
	}
}

// Check examines a database from outside any service, and writes nothing. If it can't, it returns the cause,
// and a report with one critical finding.
func Check(ctx context.Context, pool *pgxpool.Pool, config Config) (Report, error) {
	f := &facts{Config: config}
	mismatch := db.CheckSchema(ctx, pool)
	if db.Unavailable(mismatch) {
		return f.failure(mismatch), mismatch
	}
	// If the schema is missing or unreadable, the check's own failure gives the better finding.
	report, err := f.check(ctx, pool)
	if err == nil && mismatch != nil {
		report = f.failure(mismatch)
	}
	return report, cmp.Or(mismatch, err)
}

func (f *facts) check(ctx context.Context, pool *pgxpool.Pool) (report Report, err error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if err := f.read(ctx, pool); err != nil {
		return f.failure(err), err
	}
	for _, c := range checks {
		if c.primary && f.server.Standby {
			report.add(c.name, onlyOnPrimary)
		} else {
			report.add(c.name, c.judge(f))
		}
	}
	return report, nil
}

// failure doesn't quote err, which may name hosts and users.
func (f *facts) failure(err error) (report Report) {
	finding := found(Critical, "The database could not be checked.",
		"Run sluice doctor with the services' DATABASE_URL, which prints the error.")
	fault, known := db.FaultOf(err)
	switch {
	case known:
		finding = found(Critical, fmt.Sprintf("Nothing could be checked, because %s.", fault.Cause), fault.Cure)
	case db.Unavailable(err) || errors.Is(err, context.DeadlineExceeded):
		finding = found(Critical, "The database does not answer, or refuses the connection.",
			"See that PostgreSQL is running and has free connections, and that DATABASE_URL is right.")
	case db.LockTimedOut(err):
		finding = found(Critical, "Sluice's tables are locked, so they could not be checked.", "Check again in a moment.")
		if i := slices.IndexFunc(f.locks, func(l lock) bool { return l.Mode == "AccessExclusiveLock" }); i >= 0 {
			finding = found(Critical, finding.Detail+" "+f.locks[i].describe(), f.locks[i].End())
		}
	case f.server.Database != "" && len(f.tables) == 0:
		finding = found(Critical, fmt.Sprintf("The schema sluice is missing from database %s.", quote(f.server.Database)),
			"See that DATABASE_URL names the right database. To create the schema:", "  sluice migrate")
	case db.Denied(err):
		finding = found(Critical, fmt.Sprintf("Role %s may not read Sluice's tables or call its functions.", quote(f.server.Role)),
			"Connect as the services' role.")
	case unmigrated(err):
		finding = found(Critical, "The schema sluice is older than this program.", "Upgrade it:", "  sluice migrate")
	}
	report.add("database", finding)
	return report
}

// unmigrated reports whether err is about a schema, table, column or function that does not exist.
func unmigrated(err error) bool {
	return slices.Contains([]string{"3F000", "42P01", "42703", "42883"}, db.Code(err))
}

func (f *facts) database() Finding {
	s := f.server
	detail := fmt.Sprintf("Database %s answers, on PostgreSQL %d.", quote(s.Database), s.Version)
	switch w := f.failingWrite; {
	case !s.ReadOnly && w != nil:
		return found(Critical, fmt.Sprintf("Writes fail, because %s. The first failed %s ago, and the last %s ago.",
			w.Cause, human.Span(time.Since(w.Since)), human.Span(time.Since(w.Last))), w.Cure)
	case !s.ReadOnly:
		return found(OK, detail)
	case !f.serving:
		return found(OK, detail+" This connection is read-only.")
	case s.Standby:
		return found(Critical, "The database is a standby, so no job can be accepted or sent.",
			"Point DATABASE_URL at the primary, or promote this server.")
	}
	return found(Critical, "The database is read-only, so no job can be accepted or sent.",
		"Find out why default_transaction_read_only is on; some hosts set it when the disk is full. Then turn it off.")
}
