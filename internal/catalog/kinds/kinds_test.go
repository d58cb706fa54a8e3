package kinds_test

import (
	"bytes"
	"log/slog"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/catalog/kinds"
	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func TestEveryChangeIsCheckedLockedAndAudited(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	pool, err := db.Open(pgtest.Installed(t), "test", 2)
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	var log bytes.Buffer
	logger, store := slog.New(slog.NewTextHandler(&log, nil)), catalog.DB{Pool: pool}
	admin := access.Admin("admin token", logger)
	others := map[string]access.Caller{
		"enqueue": access.Unscoped("enqueue token", access.Enqueue, logger), "metrics": access.Unscoped("metrics token", access.Monitor, logger),
		"unknown": {}, "another team's": access.Scoped("team", access.Granting(access.Grantable...), access.Scope{"team.*"}, logger),
	}

	type change struct {
		kind   *catalog.Kind
		action string
		do     func(catalog.Request) error
	}
	// Later kinds name earlier ones, so they are deleted first.
	var changes, deletions []change
	for _, k := range kinds.Served {
		changes = append(changes, change{k, "create", func(r catalog.Request) (err error) {
			if r.Fields, _, err = input.Object([]byte(k.Example)); err == nil {
				_, _, err = k.Put(ctx, store, r)
			}
			return err
		}})
		for _, verb := range k.Verbs {
			changes = append(changes, change{k, verb.Name, func(r catalog.Request) error {
				_, err := k.Do(ctx, store, verb, r)
				return err
			}})
		}
		deletions = append([]change{{k, "delete", func(r catalog.Request) error { return k.Delete(ctx, store, r, false) }}}, deletions...)
	}
	for _, c := range append(changes, deletions...) {
		log.Reset()
		as := func(by access.Caller) error { return c.do(catalog.Request{By: by, Name: c.kind.ExampleName}) }
		for token, other := range others {
			if err := as(other); problem.KindOf(err) != problem.Forbidden {
				t.Errorf("%s %s with the token %q: got %v", c.action, c.kind.Noun, token, err)
			}
		}
		if c.action == "create" {
			document := access.Change{By: admin, Needs: access.Manage, Lock: access.Alone}
			err := document.Commit(ctx, pool, func(tx *access.Tx) error {
				tx.Record(access.Entry{Action: "rolled back"})
				return as(admin)
			})
			if !db.LockTimedOut(err) {
				t.Errorf("a %s was put beside a document: %v", c.kind.Noun, err)
			}
		}
		if err := as(admin); err != nil {
			t.Fatalf("%s %s: %v", c.action, c.kind.Noun, err)
		}
		want := `actor="admin token" action=` + c.action + " kind=" + c.kind.Noun + " name=" + c.kind.ExampleName
		if got := log.String(); strings.Count(got, "\n") != 1 || !strings.Contains(got, want) {
			t.Errorf("want one line with %s, got %s", want, got)
		}
	}
	var stored int
	if err := pool.QueryRow(ctx, "select pg_catalog.count(*) from sluice.audit").Scan(&stored); err != nil || stored != len(changes)+len(deletions) {
		t.Errorf("the audit log has %d entries (%v), want one for each of the %d changes", stored, err, len(changes)+len(deletions))
	}
}
