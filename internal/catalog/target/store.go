package target

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/db"
)

var (
	//go:embed sql/select.sql
	selectSQL string
	//go:embed sql/clear.sql
	clearSQL string
	//go:embed sql/reserve.sql
	reserveSQL string
	//go:embed sql/save.sql
	saveSQL string
)

// Store keeps targets in the database. Names passed to it have been through ParseName.
type Store struct {
	pool  *pgxpool.Pool
	terms Terms
}

// NewStore returns a Store on pool.
func NewStore(pool *pgxpool.Pool) *Store { return &Store{pool: pool} }

// On returns a Store whose changes are made only on these terms, which are checked under the target's lock.
func (s *Store) On(terms Terms) *Store { return &Store{s.pool, terms} }

func scan(row pgx.CollectableRow) (*Target, error) {
	t := &Target{Settings: defaults()}
	var settings, oldSecrets []byte
	err := row.Scan(&t.Name, &settings, &t.Secret, &oldSecrets, &t.Paused, &t.Deleted, &t.LastOrphan, &t.Clearings,
		&t.Owner, &t.Retiring, &t.Spelling, &t.urlLogin, &t.spentSecrets, &t.Status.State, &t.Status.Reason, &t.Status.Until)
	if err != nil {
		return nil, err
	}
	if t.Deleted {
		// What a retired target's tombstone keeps is of no use until it is revived.
		settings, oldSecrets, t.Secret, t.Paused = []byte("{}"), []byte("[]"), "", false
		t.urlLogin, t.spentSecrets = false, nil
	}
	if t.Status.Until != nil {
		*t.Status.Until = t.Status.Until.UTC()
	}
	t.Unreadable = !decodes(settings, &t.Settings) || !decodes(oldSecrets, &t.OldSecrets) ||
		!slices.Contains([]string{"", GoogleOIDC, AWSSigV4}, t.Auth.Type)
	if t.Unreadable {
		t.Status = Status{State: "paused", Reason: new("this version of Sluice can't read its settings; replace them with PUT")}
	}
	t.decodeKeys()
	return t, nil
}

// decodes drops json's error, which can quote a value, and so a secret.
func decodes[T any](stored []byte, into *T) bool {
	decoder := json.NewDecoder(bytes.NewReader(stored))
	decoder.DisallowUnknownFields()
	return decoder.Decode(into) == nil
}

func notFound(name string) error {
	return problem.NotFound.Errorf("there is no target %s", problem.Quote(name))
}

func (s *Store) collect(ctx context.Context, tx *db.Tx, query *pgx.QueuedQuery) (targets []*Target, err error) {
	query.Query(func(rows pgx.Rows) (err error) {
		targets, err = pgx.CollectRows(rows, scan)
		return err
	})
	err = tx.Commit(ctx, s.pool)
	return targets, err
}

// Load returns those of the named targets that exist or have a tombstone.
func (s *Store) Load(ctx context.Context, names []string) ([]*Target, error) {
	tx := db.Begin(db.Mode{Read: true})
	return s.collect(ctx, tx, tx.Queue(selectSQL+"where name = any ($1)", names))
}

// List returns up to limit targets whose names come after the given one. state, unless it is empty, is the one to list.
func (s *Store) List(ctx context.Context, state, after string, limit int) ([]*Target, error) {
	tx := db.Begin(db.Mode{Read: true})
	const which = "where name > $1 and not deleted and $2 in ('', status.state) order by name limit $3"
	return s.collect(ctx, tx, tx.Queue(selectSQL+which, after, state, limit))
}

// Get returns one target.
func (s *Store) Get(ctx context.Context, name string) (*Target, error) {
	targets, err := s.Load(ctx, []string{name})
	if err != nil {
		return nil, err
	}
	if len(targets) == 0 || targets[0].Deleted {
		return nil, notFound(name)
	}
	return targets[0], nil
}

// Put creates or replaces a target. A replaced one keeps its secret and its owner, stays paused if it was, and no longer retires.
func (s *Store) Put(ctx context.Context, name string, fields []input.Value) (t *Target, created bool, err error) {
	t, err = s.PutIf(ctx, name, fields, func(t *Target) error {
		created = t.Deleted
		return nil
	})
	return t, created, err
}

// PutIf is Put that does nothing if check fails. That gets the target under its lock, or a tombstone if there is none.
func (s *Store) PutIf(ctx context.Context, name string, fields []input.Value, check func(*Target) error) (*Target, error) {
	return s.write(ctx, name, func(_ pgx.Tx, t *Target) error {
		if err := check(t); err != nil {
			return err
		}
		return t.replace(s.terms, fields)
	})
}

// Resolve deals with a job whose target was seen to be missing or deleted. An automatic target is
// made, with the defaults, and a retired one comes back to deliver it. Otherwise the job joins the orphans, to be canceled.
func (s *Store) Resolve(ctx context.Context, name string, job int64) error {
	// A dispatcher's loop waits for this, so it doesn't wait for Exclude.
	return db.Interact(ctx, s.pool, func(tx pgx.Tx) error {
		t, err := lockOrMake(ctx, tx, name)
		if err != nil {
			return err
		}
		before := *t
		switch {
		case !t.Deleted:
			return announce(ctx, tx, name)
		case IsAuto(name):
			if err := t.replace(Terms{}, nil); err != nil {
				return err
			}
		case t.Retiring:
			return announce(ctx, tx, name)
		default:
			t.LastOrphan = max(t.LastOrphan, job)
		}
		return save(ctx, tx, &before, t)
	})
}

// announce has the dispatchers read a target anew, as one that exists, with all that its row holds.
func announce(ctx context.Context, tx pgx.Tx, name string) error {
	_, err := tx.Exec(ctx, "update sluice.targets set deleted = false, xid = pg_current_xact_id() where name = $1", name)
	return err
}

// Patch merges fields into a target's settings.
func (s *Store) Patch(ctx context.Context, name string, fields []input.Value) (*Target, error) {
	return s.change(ctx, name, func(_ pgx.Tx, t *Target) error { return t.merge(fields) })
}

// SetPaused stops or restarts deliveries. To restart them also ends any hold or outage.
func (s *Store) SetPaused(ctx context.Context, name string, paused bool) (*Target, error) {
	return s.change(ctx, name, func(_ pgx.Tx, t *Target) error {
		if t.Paused = paused; !paused {
			t.Clearings++
		}
		return nil
	})
}

// Clear ends a target's outage and its holds, as resuming does, but leaves a pause as it is.
func (s *Store) Clear(ctx context.Context, name string) (*Target, error) {
	return s.change(ctx, name, func(_ pgx.Tx, t *Target) error {
		t.Clearings++
		return nil
	})
}

// Rotate gives a target a new secret. The old one signs too until the overlap ends.
func (s *Store) Rotate(ctx context.Context, name string, fields []input.Value) (*Target, error) {
	return s.change(ctx, name, func(tx pgx.Tx, t *Target) error {
		var now time.Time
		if err := tx.QueryRow(ctx, "select clock_timestamp()").Scan(&now); err != nil {
			return err
		}
		return t.rotate(fields, now)
	})
}

// change is write for a target that must exist.
func (s *Store) change(ctx context.Context, name string, fn func(pgx.Tx, *Target) error) (*Target, error) {
	return s.write(ctx, name, func(tx pgx.Tx, t *Target) error {
		if t.Deleted {
			return notFound(name)
		}
		return fn(tx, t)
	})
}

// write lets fn change a target under its row's lock. A name that was never used
// comes to fn as a tombstone, so that making a target is one more kind of change.
func (s *Store) write(ctx context.Context, name string, fn func(pgx.Tx, *Target) error) (t *Target, err error) {
	err = BetweenDocuments(ctx, s.pool, func(tx pgx.Tx) error {
		if t, err = lockOrMake(ctx, tx, name); err != nil {
			return err
		}
		if err := s.terms.Check("target", name, t.Version()); err != nil {
			return err
		}
		before := *t
		if err := fn(tx, t); err != nil {
			return err
		}
		if t.Unreadable {
			// To write it back would put defaults in place of what could not be read.
			return problem.Conflict.Errorf("target %s has settings that this version of Sluice can't read; replace them with PUT", problem.Quote(name))
		}
		if err := save(ctx, tx, &before, t); err != nil {
			return err
		}
		if err := checkCallbacks(ctx, tx, &before, t); err != nil {
			return err
		}
		t, err = lock(ctx, tx, name)
		return err
	})
	return t, err
}

func lockOrMake(ctx context.Context, tx pgx.Tx, name string) (*Target, error) {
	if _, err := tx.Exec(ctx, reserveSQL, []string{name}); err != nil {
		return nil, err
	}
	return lock(ctx, tx, name)
}

func lock(ctx context.Context, tx pgx.Tx, name string) (*Target, error) {
	rows, _ := tx.Query(ctx, selectSQL+"where name = $1 for update of t", name) // CollectOneRow reports the error.
	return pgx.CollectOneRow(rows, scan)
}

func save(ctx context.Context, tx pgx.Tx, before, t *Target) error {
	var batch pgx.Batch
	queueSave(&batch, before, t)
	return tx.SendBatch(ctx, &batch).Close()
}

func queueSave(batch *pgx.Batch, before, t *Target) {
	// What one endpoint answered says nothing of another.
	if t.Clearings != before.Clearings || t.URL != before.URL || before.Breaker.On() && !t.Breaker.On() {
		t.Clearings = before.Clearings + 1
		batch.Queue(clearSQL, t.Name)
	}
	batch.Queue(saveSQL, t.Name, t.Settings, t.Secret, t.OldSecrets, t.Paused, t.Deleted, t.LastOrphan, t.Clearings, t.Owner, t.Retiring,
		t.Spelling, t.urlLogin, t.spentSecrets)
}
