package apply

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"log/slog"
	"time"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/base/yamljson"
	"github.com/sluice/sluice/internal/catalog"
)

//go:embed sql/advance.sql
var advanceSQL string

const (
	configOwner  = "config"
	startTimeout = 90 * time.Second
)

// Config is the document that a service is started with.
type Config struct {
	*Document
	revision int
	digest   [sha256.Size]byte
}

// ParseConfig reads a document, in JSON or YAML, that has this place among the revisions of a deployment.
func ParseConfig(text string, revision int) (*Config, error) {
	asJSON, err := yamljson.Convert("", []byte(text))
	if err != nil {
		return nil, err
	}
	document, err := Parse(asJSON)
	return &Config{document, revision, sha256.Sum256([]byte(text))}, err
}

// ApplyOnce applies c, unless it has been applied or a later revision has. So a restart undoes
// neither a rollout that is under way, nor a change that an operator has made since.
func (c *Config) ApplyOnce(ctx context.Context, store catalog.DB, maxBody int, log *slog.Logger) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	var fresh bool
	var found int
	var kept string
	// The deployment has the last word on what it declares.
	o := Options{Owner: cmp.Or(c.owner, configOwner), TakeOver: true, MaxBody: maxBody}
	// The error is left as the database gave it, so that the caller can wait out a lock or an outage.
	change := access.Change{
		By: access.Admin("SLUICE_CONFIG", log), Needs: access.Manage, Lock: access.AloneInTurn, Message: "applied SLUICE_CONFIG",
	}
	err := store.Commit(ctx, change, func(tx catalog.Tx) (err error) {
		err = tx.QueryRow(ctx, advanceSQL, o.Owner, c.revision, c.digest[:]).Scan(&fresh, &found)
		if err != nil || !fresh {
			return err
		}
		// With no owner and no later revision, nothing says that the last document was this service's too.
		o.keepAll = c.owner == "" && c.revision == found
		if o.keepAll {
			if kept, err = c.wouldDrop(ctx, tx, o.Owner); err != nil {
				return err
			}
		}
		_, err = c.apply(ctx, tx, o)
		return err
	})
	switch {
	case err != nil:
		return err
	case found > c.revision:
		log.Warn("SLUICE_CONFIG is left aside: the database has a later revision", "revision", c.revision, "later", found)
	case kept != "":
		log.Warn("SLUICE_CONFIG lacks what an earlier document declared, which is kept; to drop it, raise SLUICE_CONFIG_REVISION",
			"kept", kept)
	}
	return nil
}
