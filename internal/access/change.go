package access

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/db"
)

// changesLock is "targets" in ASCII. Earlier releases take the same lock.
const changesLock = 0x74617267657473

// Change is the one way in which a caller changes what is stored, enqueues aside.
type Change struct {
	By Caller
	// Needs has the permissions of which the caller must have one.
	Needs Permission
	// Name is the target or other thing that the change is about, or empty if it is about many.
	Name string
	Lock Lock
	// Message replaces that of the log lines.
	Message string
}

// Lock says how a transaction keeps clear of documents. Enqueues and deliveries go on under each.
type Lock int

const (
	// Shared is for a change to one thing, which then comes wholly before or after any document.
	Shared Lock = iota
	// Alone waits briefly for the changes under way, and keeps out all others.
	Alone
	// AloneInTurn is Alone that waits long enough for other documents to be applied.
	AloneInTurn
)

// Tx is the transaction of a Change.
type Tx struct {
	pgx.Tx
	By      Caller
	entries []Entry
}

// Record adds an entry to the audit log, if the transaction commits.
func (tx *Tx) Record(e Entry) { tx.entries = append(tx.entries, tx.By.signed(e)) }

// Commit runs work in one transaction under the lock, and commits unless work fails.
func (c Change) Commit(ctx context.Context, pool *pgxpool.Pool, work func(*Tx) error) error {
	if err := c.By.Check(c.Needs, c.Name); err != nil {
		return err
	}
	tx := &Tx{By: c.By}
	err := db.Interact(ctx, pool, func(begun pgx.Tx) error {
		tx.Tx = begun
		if err := c.Lock.take(ctx, tx); err != nil {
			return err
		}
		if err := work(tx); err != nil || len(tx.entries) == 0 {
			return err
		}
		_, err := tx.Exec(ctx, recordSQL, tx.entries)
		return err
	})
	if err != nil {
		return err
	}
	for _, e := range tx.entries {
		c.By.logEntry(c.message(), e)
	}
	return nil
}

// InSteps is for a change to jobs, which takes no lock and sends short transactions of its own.
// work returns how many jobs it has changed. Those stay changed if it fails, so they are logged then too.
func (c Change) InSteps(e Entry, work func(*Run) (count int, err error)) error {
	if err := c.By.Check(c.Needs, c.Name); err != nil {
		return err
	}
	run := newRun(c.By.signed(e))
	count, err := work(run)
	if count > 0 {
		c.By.logEntry(c.message(), run.Entry, "target", c.Name, "count", count, "whole", err == nil)
	}
	return err
}

func (c Change) message() string { return cmp.Or(c.Message, "made a change") }

func (l Lock) take(ctx context.Context, tx pgx.Tx) error {
	const alone = "select pg_advisory_xact_lock($1)"
	var batch pgx.Batch
	switch l {
	case Shared:
		batch.Queue("select pg_advisory_xact_lock_shared($1)", changesLock)
	case Alone:
		batch.Queue(alone, changesLock)
	case AloneInTurn:
		batch.Queue("set local lock_timeout = '10s'")
		batch.Queue(alone, changesLock)
		batch.Queue("set local lock_timeout = '1s'")
	}
	return tx.SendBatch(ctx, &batch).Close()
}
