package pgtest

import (
	"context"
	_ "embed"
	"fmt"
	"testing"

	"github.com/sluice/sluice/internal/db"
)

// hostileRole is also its password. hostile.sql makes it.
const hostileRole = "ordinary"

//go:embed hostile.sql
var hostileSQL string

// template is a database that tests get copies of. The zero value is PostgreSQL's own.
type template struct{ hostile, installed bool }

func (t template) name() string {
	if t == (template{}) {
		return "template0"
	}
	return fmt.Sprintf("hostile_%t_installed_%t", t.hostile, t.installed)
}

// createDatabase copies a template, which it makes if this is the first copy.
func (s *site) createDatabase(t testing.TB, name string, from template) {
	t.Helper()
	if once := s.templates[from]; once != nil {
		once.Do(func() { s.makeTemplate(t, from) })
	}
	s.execute(t, "postgres", "create database "+name+" template "+from.name())
	if from.hostile {
		s.execute(t, "postgres", "grant create on database "+name+" to "+hostileRole)
	}
}

func (s *site) makeTemplate(t testing.TB, kind template) {
	t.Helper()
	if !kind.installed {
		s.createDatabase(t, kind.name(), template{})
		s.execute(t, kind.name(), hostileSQL)
		s.setPassword(t, hostileRole, hostileRole)
		return
	}
	s.createDatabase(t, kind.name(), template{hostile: kind.hostile})
	pool, err := db.Open(Profile{Hostile: kind.hostile}.url(t, s, kind.name()), "pgtest", 1)
	must(t, "connect to a template", err)
	defer pool.Close()
	_, err = db.Migrate(context.Background(), pool)
	must(t, "migrate a template", err)
}
