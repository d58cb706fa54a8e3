package target

import (
	"context"
	_ "embed"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/base/seal"
	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/db"
)

var (
	//go:embed sql/sealed_with.sql
	sealedWithSQL string
	//go:embed sql/reseal.sql
	resealSQL string
)

var resealQuery = db.NewQuery[row](resealSQL)

// secrets are all of a target that is sealed.
type secrets struct {
	Secret     string            `json:"secret"`
	OldSecrets []OldSecret       `json:"old_secrets,omitempty"`
	Headers    map[string]string `json:"headers,omitempty"`
	ClientKey  string            `json:"client_key,omitempty"`
}

// row is a target's secrets as its columns hold them: either in the clear, or blank and Sealed.
type row struct {
	Name string
	secrets
	Sealed *string
}

// storedSettings has a mark by which a release that can't open secrets knows that it can't read the target.
type storedSettings struct {
	*Settings
	Sealed bool `json:"sealed,omitempty"`
}

func boundTo(name string) string { return "target " + name }

// rowFor seals the secrets, unless there is no key.
func (s secrets) rowFor(name string, keys seal.Keys) row {
	if len(keys) == 0 || s.Secret == "" {
		return row{Name: name, secrets: s}
	}
	return row{name, secrets{Headers: catalog.WithValues(s.Headers, "")}, new(seal.Seal(keys, boundTo(name), s))}
}

func (r row) open(keys seal.Keys) (secrets, error) {
	if r.Sealed == nil {
		return r.secrets, nil
	}
	s, err := seal.Open[secrets](keys, boundTo(r.Name), *r.Sealed)
	if s.Headers == nil {
		s.Headers = map[string]string{}
	}
	return s, err
}

func (t *Target) secrets() secrets { return secrets{t.Secret, t.OldSecrets, t.Headers, t.TLS.Key} }

func (t *Target) setSecrets(s secrets) {
	t.Secret, t.OldSecrets, t.Headers, t.TLS.Key = s.Secret, s.OldSecrets, s.Headers, s.ClientKey
}

// Reseal is a [catalog.Resealer] for targets, and for the tombstones that keep their settings.
func Reseal(ctx context.Context, tx catalog.Tx, r *catalog.Resealing) error {
	rows, _ := tx.Query(ctx, sealedWithSQL, r.From, r.After, catalog.ResealBatch) // CollectRows reports the error.
	stored, err := pgx.CollectRows(rows, func(from pgx.CollectableRow) (s row, err error) {
		err = from.Scan(&s.Name, &s.Secret, &s.OldSecrets, &s.Headers, &s.ClientKey, &s.Sealed)
		return s, err
	})
	if err != nil {
		return err
	}
	var batch pgx.Batch
	for _, before := range stored {
		r.After = before.Name
		// One that doesn't open shows that in its status.
		if plain, err := before.open(tx.Keys); err == nil {
			resealQuery.Queue(&batch, new(plain.rowFor(before.Name, r.To)))
		}
	}
	r.Seen, r.Done = len(stored), batch.Len()
	return tx.SendBatch(ctx, &batch).Close()
}
