// Package installation keeps the settings that all processes share: how long finished jobs and the audit log are kept, and the limit on a body.
//
// They are stored, so that a process left on the defaults changes nothing. One that has a variable set stores its value as it starts.
package installation

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/db"
)

const (
	followPause = 5 * time.Second
	settlePause = 30 * time.Second
)

var (
	//go:embed sql/read.sql
	readSQL string
	//go:embed sql/store.sql
	storeSQL string
	//go:embed sql/settle.sql
	settleSQL string
)

// Settings are the values in force.
type Settings struct {
	// A period is nil from an upgrade until it is stored or [Settle] finds its default safe. No job of its kind is deleted meanwhile.
	Retention, DeadRetention *time.Duration
	MaxBody                  input.Size
	AuditRetention           time.Duration
}

// String writes the settings as their variables.
func (s Settings) String() string {
	period := func(d *time.Duration) string {
		if d == nil {
			return "unknown"
		}
		return input.Duration(*d).String()
	}
	return fmt.Sprintf("SLUICE_RETENTION=%s, SLUICE_DEAD_RETENTION=%s, SLUICE_MAX_BODY=%v, SLUICE_AUDIT_RETENTION=%s",
		period(s.Retention), period(s.DeadRetention), s.MaxBody, period(&s.AuditRetention))
}

// ReadIn has tx fill s.
func (s *Settings) ReadIn(tx *db.Tx) {
	tx.Queue(readSQL).QueryRow(func(row pgx.Row) error {
		return row.Scan(&s.Retention, &s.DeadRetention, &s.MaxBody, &s.AuditRetention)
	})
}

// Read returns the settings in force.
func Read(ctx context.Context, pool *pgxpool.Pool) (s Settings, err error) {
	tx := db.Begin(db.Mode{Read: true})
	s.ReadIn(tx)
	err = tx.Commit(ctx, pool)
	return s, err
}

// Store stores those of a process's variables that are set, and returns the settings in force before and after.
func Store(ctx context.Context, pool *pgxpool.Pool, own *config.Settings) (before, after Settings, err error) {
	tx := db.Begin(db.Mode{})
	before.ReadIn(tx)
	tx.Queue(storeSQL, own.Retention, own.DeadRetention, (*int64)(own.MaxBody), own.AuditRetention)
	after.ReadIn(tx)
	err = tx.Commit(ctx, pool)
	return before, after, err
}

// Follow calls use with the settings in force every few seconds, until ctx ends.
func Follow(ctx context.Context, pool *pgxpool.Pool, trouble *db.ErrorLog, use func(Settings)) {
	db.Repeat(ctx, trouble, "reading the stored settings", func(ctx context.Context) (time.Duration, error) {
		s, err := Read(ctx, pool)
		if err == nil {
			use(s)
		}
		return followPause, err
	})
}

// Settle stores the default for each unknown period, once nothing suggests that the installation had a longer one.
// It returns when both periods are known, or ctx ends.
func Settle(ctx context.Context, pool *pgxpool.Pool, trouble *db.ErrorLog) {
	ctx, done := context.WithCancel(ctx)
	defer done()
	db.Repeat(ctx, trouble, "settling the retention periods", func(ctx context.Context) (time.Duration, error) {
		s, err := settle(ctx, pool)
		if err == nil && s.Retention != nil && s.DeadRetention != nil {
			done()
		}
		return settlePause, err
	})
}

func settle(ctx context.Context, pool *pgxpool.Pool) (s Settings, err error) {
	tx := db.Begin(db.Mode{Lossy: true})
	tx.Queue(settleSQL)
	s.ReadIn(tx)
	err = tx.Commit(ctx, pool)
	return s, err
}
