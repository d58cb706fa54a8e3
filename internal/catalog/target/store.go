package target

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/catalog"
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

var saveQuery = db.NewQuery[saveArgs](saveSQL)

type saveArgs struct {
	*Target
	LoginFromURL bool
	Spent        []string
}

// Store reads targets, for the dispatchers and the console. Users change them through [Kind]. Names have been through ParseName.
type Store struct{ pool *pgxpool.Pool }

// NewStore returns a Store on pool.
func NewStore(pool *pgxpool.Pool) *Store { return &Store{pool} }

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

// Load returns those of the named targets that exist or have a tombstone.
func (s *Store) Load(ctx context.Context, names []string) ([]*Target, error) {
	return db.Select(ctx, s.pool, scan, selectSQL+"where name = any ($1)", names)
}

// List returns up to limit targets whose names come after the given one. state, unless it is empty, is the one to list.
func (s *Store) List(ctx context.Context, state, after string, limit int) ([]*Target, error) {
	const which = "where name > $1 and not deleted and $2 in ('', status.state) order by name limit $3"
	return db.Select(ctx, s.pool, scan, selectSQL+which, after, state, limit)
}

// Get returns one target.
func (s *Store) Get(ctx context.Context, name string) (*Target, error) {
	targets, err := s.Load(ctx, []string{name})
	if err != nil {
		return nil, err
	}
	if len(targets) == 0 || targets[0].Deleted {
		return nil, catalog.NotFound(noun, name)
	}
	return targets[0], nil
}

// Resolve deals with a job whose target was seen to be missing or deleted. An automatic target is
// made, with the defaults, and a retired one comes back to deliver it. Otherwise the job joins the orphans, to be canceled.
func (s *Store) Resolve(ctx context.Context, name string, job int64) error {
	// A dispatcher's loop waits for this, so it doesn't wait for documents.
	return db.Interact(ctx, s.pool, func(tx pgx.Tx) error {
		locked, err := lockOrMake(ctx, tx, name)
		if err != nil {
			return err
		}
		t := locked[name]
		before := *t
		switch {
		case !t.Deleted, t.Retiring && !IsAuto(name):
			// The dispatchers then read it anew, as one that exists, with all that its row holds.
			_, err := tx.Exec(ctx, "update sluice.targets set deleted = false, xid = pg_current_xact_id() where name = $1", name)
			return err
		case IsAuto(name):
			if err := t.replace(nil); err != nil {
				return err
			}
		default:
			t.LastOrphan = max(t.LastOrphan, job)
		}
		var batch pgx.Batch
		queueSave(&batch, &before, t)
		return tx.SendBatch(ctx, &batch).Close()
	})
}

// lockOrMake locks the named targets. A name that was never used gets a tombstone, so that making a target is one more change.
func lockOrMake(ctx context.Context, tx pgx.Tx, names ...string) (map[string]*Target, error) {
	if _, err := tx.Exec(ctx, reserveSQL, names); err != nil {
		return nil, err
	}
	rows, _ := tx.Query(ctx, selectSQL+"where name = any ($1) for update of t", names) // CollectRows reports the error.
	targets, err := pgx.CollectRows(rows, scan)
	byName := make(map[string]*Target, len(targets))
	for _, t := range targets {
		byName[t.Name] = t
	}
	return byName, err
}

func queueSave(batch *pgx.Batch, before, t *Target) {
	// What one endpoint answered says nothing of another.
	if t.Clearings != before.Clearings || t.URL != before.URL || before.Breaker.On() && !t.Breaker.On() {
		t.Clearings = before.Clearings + 1
		batch.Queue(clearSQL, t.Name)
	}
	saveQuery.Queue(batch, &saveArgs{Target: t, LoginFromURL: t.urlLogin, Spent: t.spentSecrets})
}
