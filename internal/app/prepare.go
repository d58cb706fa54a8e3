package app

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/catalog/apply"
	"github.com/sluice/sluice/internal/config/installation"
	"github.com/sluice/sluice/internal/db"
)

const storeTimeout = 5 * time.Second

// prepare waits for the database, and brings its schema and what is stored in line with the settings.
func (n *node) prepare(ctx context.Context) error {
	return db.Await(ctx, n.log, func(ctx context.Context) error {
		if err := n.migrate(ctx); err != nil {
			return err
		}
		// The document comes before the settings, so that a start with a bad document stores nothing.
		if err := n.applyConfig(ctx); err != nil {
			return fmt.Errorf("SLUICE_CONFIG: %w", err)
		}
		return n.storeSettings(ctx)
	})
}

func (n *node) migrate(ctx context.Context) error {
	if !n.settings.AutoMigrate {
		return db.CheckSchema(ctx, n.pools[0])
	}
	applied, err := db.Migrate(ctx, n.pools[0])
	if len(applied) > 0 {
		n.log.Info("migrated the database", "to", applied[len(applied)-1])
	}
	return err
}

func (n *node) applyConfig(ctx context.Context) error {
	s := n.settings
	if s.Config == "" {
		return nil
	}
	document, err := apply.ParseConfig(s.Config, s.ConfigRevision)
	if err != nil {
		return err
	}
	reading, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	stored, err := installation.Read(reading, n.pools[0])
	if err != nil {
		return err
	}
	return document.ApplyOnce(ctx, catalog.DB{Pool: n.pools[0], Keys: n.keys()}, int(*cmp.Or(s.MaxBody, &stored.MaxBody)), n.log)
}

func (n *node) storeSettings(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	before, after, err := installation.Store(ctx, n.pools[0], n.settings)
	if err != nil {
		return err
	}
	n.use(after)
	if before.String() == after.String() {
		n.log.Info("using the stored settings", "settings", after.String())
	} else {
		n.log.Info("changed the stored settings", "settings", after.String(), "were", before.String())
	}
	return nil
}

func (n *node) use(stored installation.Settings) { n.maxBody.Store(int64(stored.MaxBody)) }
