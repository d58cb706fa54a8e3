package target

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/wire"
)

const noun = "target"

// Kind describes targets.
var Kind = &catalog.Kind{
	Noun:        noun,
	About:       ": endpoints and the rules for calling them",
	ExampleName: "email",
	Example:     `{"url": "https://app.example.com/jobs/email"}`,
	Settings:    settingFields.Object().About("null stands for a field's default.").Named("TargetSettings"),
	Shown:       wire.Of[view]().Named("Target"),
	Most:        5000,
	Largest:     64 << 10,
	ParseName:   ParseName,
	States:      States,
	Verbs:       []catalog.Verb{Pause, Resume},
	Deleting:    "Delete a target",
	Force:       "cancel its unfinished jobs, which otherwise keep it from being deleted",
	AfterDelete: cancelOrphans,
	Store:       kindStore{},
}

// The changes to a target that exists.
var (
	Pause = catalog.Verb{
		Name: "pause", Past: "Paused", Summary: "Hold a target's deliveries; jobs are still accepted", Needs: access.Operate,
		Do: modify(func(t *Target) { t.Paused = true }),
	}
	Resume = catalog.Verb{
		Name: "resume", Past: "Resumed", Summary: "Start a target's deliveries again, and end any hold, outage or disabling", Needs: access.Operate,
		Do: modify(func(t *Target) { t.Paused, t.Disabled, t.Clearings = false, "", t.Clearings+1 }),
	}
	// Clear ends an outage and any holds, as Resume does, but leaves a pause as it is.
	Clear = catalog.Verb{Name: "clear", Needs: access.Operate, Do: modify(func(t *Target) { t.Clearings++ })}
	// Patch merges the request's fields into the settings.
	Patch = catalog.Verb{Name: "update", Needs: access.Manage, ReadsFields: true, Do: patch}
	// Rotate makes a new secret. The old one signs too until the overlap ends.
	Rotate = catalog.Verb{Name: "rotate secret", Needs: access.Secrets, ReadsFields: true, Do: rotate}
)

func modify(change func(*Target)) func(context.Context, catalog.Tx, catalog.Thing, []input.Value) error {
	return func(ctx context.Context, tx catalog.Tx, thing catalog.Thing, _ []input.Value) error {
		return rewrite(ctx, tx, thing.(*Target), func(t *Target) error {
			change(t)
			return nil
		})
	}
}

func patch(ctx context.Context, tx catalog.Tx, thing catalog.Thing, fields []input.Value) error {
	return rewrite(ctx, tx, thing.(*Target), func(t *Target) error { return t.merge(fields) })
}

func rotate(ctx context.Context, tx catalog.Tx, thing catalog.Thing, fields []input.Value) error {
	var now time.Time
	if err := tx.QueryRow(ctx, "select clock_timestamp()").Scan(&now); err != nil {
		return err
	}
	return rewrite(ctx, tx, thing.(*Target), func(t *Target) error { return t.rotate(fields, now) })
}

// rewrite lets change alter a target that is locked, and saves it.
func rewrite(ctx context.Context, tx catalog.Tx, t *Target, change func(*Target) error) error {
	if t.Unreadable {
		return t.unreadable()
	}
	before := *t
	if err := change(t); err != nil {
		return err
	}
	if err := permit(tx.By, &before, t); err != nil {
		return err
	}
	keys, err := tx.Sealing(ctx)
	if err != nil {
		return err
	}
	var batch pgx.Batch
	queueSave(&batch, keys, &before, t)
	asItIs := func(fault error) error { return fault }
	queueCallbackChecks(&batch, &before, t, asItIs)
	queueTopicCheck(&batch, &before, t, asItIs)
	return tx.SendBatch(ctx, &batch).Close()
}

// view is a target without its secrets.
type view struct {
	Name     string `json:"name" doc:"In lower case."`
	Spelling string `json:"spelling,omitempty" doc:"The name as it was made, if that has capitals. A PUT must spell it so."`
	Settings
	Owner    string `json:"owner,omitempty" doc:"Whose document declared it."`
	Retiring bool   `json:"retiring,omitempty" doc:"Its document has dropped it, and it is deleted once its jobs are done."`
	Status   Status `json:"status"`
}

// Masked returns the settings without their secrets.
func (s Settings) Masked() Settings {
	s.Headers = Mask(s.Headers)
	if s.TLS.Cert != "" {
		s.TLS.Key = Masked
	}
	return s
}

// JSON implements catalog.Thing.
func (t *Target) JSON() ([]byte, error) {
	v := view{Name: t.Name, Settings: t.Masked(), Owner: t.Owner, Retiring: t.Retiring, Status: t.Status}
	if t.Spelling != t.Name {
		v.Spelling = t.Spelling
	}
	return wire.Marshal(v)
}

// Head implements catalog.Thing.
func (t *Target) Head() catalog.Head {
	return catalog.Head{Name: t.Name, Spelling: t.Spelling, Owner: t.Owner, Released: t.Retiring, Version: t.Version()}
}

// kindStore is the catalog.Store of targets. They can't be a catalog.Table: they leave tombstones,
// may name each other, and come by the thousand in a document.
type kindStore struct{}

func (kindStore) Get(ctx context.Context, d catalog.DB, name string) (catalog.Thing, error) {
	return NewStore(d).Get(ctx, name)
}

func (kindStore) List(ctx context.Context, d catalog.DB, page catalog.Page) ([]catalog.Thing, bool, error) {
	limit := page.Limit
	page.Limit++
	targets, err := NewStore(d).List(ctx, page)
	return catalog.Things(targets[:min(len(targets), limit)]), len(targets) > limit, err
}

func (kindStore) Lock(ctx context.Context, tx catalog.Tx, name string) (catalog.Thing, error) {
	rows, _ := tx.Query(ctx, selectSQL+"where name = $1 for update of t", name) // CollectOneRow reports the error.
	t, err := pgx.CollectOneRow(rows, scanner(tx.Keys))
	if errors.Is(err, pgx.ErrNoRows) || err == nil && t.Deleted {
		return nil, catalog.NotFound(noun, name)
	}
	return t, err
}

// Put saves all the targets before it checks their callbacks, so that they may name each other.
// A replaced one keeps its secret, stays paused if it was, and no longer retires.
func (kindStore) Put(ctx context.Context, tx catalog.Tx, puts []*catalog.Put) error {
	names := make([]string, len(puts))
	for i, p := range puts {
		names[i] = p.Name
	}
	locked, err := lockOrMake(ctx, tx, names...)
	if err != nil {
		return err
	}
	keys, err := tx.Sealing(ctx)
	if err != nil {
		return err
	}
	var saves, checks pgx.Batch
	for _, p := range puts {
		before := locked[p.Name]
		after, err := before.replacedBy(p)
		if err == nil {
			err = permit(tx.By, before, after)
		}
		if err != nil {
			return p.Place(err)
		}
		if p.Created || p.Repaired || len(p.Differing) > 0 || after.Spelling != before.Spelling || after.urlLogin != before.urlLogin {
			queueSave(&saves, keys, before, after)
		}
		queueTopicCheck(&checks, before, after, p.Place)
		if p.Path != "" {
			before = &Target{} // A document must be whole, so even the callbacks that it leaves as they are get checked.
		}
		queueCallbackChecks(&checks, before, after, p.Place)
	}
	if err := tx.SendBatch(ctx, &saves).Close(); err != nil {
		return err
	}
	return tx.SendBatch(ctx, &checks).Close()
}

// replacedBy returns what p makes of t, and notes in p how the two differ.
func (t *Target) replacedBy(p *catalog.Put) (*Target, error) {
	if err := p.Admit(noun, t, t.Head()); err != nil {
		return nil, err
	}
	next := *t
	next.Spelling, next.Owner = p.Spelling, p.Owner
	if err := next.replace(p.Fields); err != nil {
		return nil, err
	}
	type compared struct {
		Settings
		Secret   string `json:"secret"`
		Retiring bool   `json:"retiring"`
	}
	p.Repaired = t.Unreadable
	return &next, catalog.Compare(p, compared{t.Settings, t.Secret, t.Retiring}, compared{next.Settings, next.Secret, next.Retiring})
}
