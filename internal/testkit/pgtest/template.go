package pgtest

import (
	"context"
	_ "embed"
	"fmt"
	"net/url"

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

// copyTemplate makes a database, and its template if this is the first copy.
func (s *site) copyTemplate(name string, t template) error {
	s.making.Lock()
	err := s.makeTemplate(t)
	s.making.Unlock()
	if err != nil {
		return err
	}
	return s.copyDatabase(name, t)
}

func (s *site) copyDatabase(name string, t template) error {
	err := s.execute("postgres", "create database "+name+" template "+t.name())
	if err == nil && t.hostile {
		err = s.execute("postgres", "grant create on database "+name+" to "+hostileRole)
	}
	return err
}

func (s *site) makeTemplate(t template) (err error) {
	if t == (template{}) || s.templates[t] {
		return nil
	}
	if t.installed {
		err = s.makeInstalled(t)
	} else {
		err = s.makeHostile(t)
	}
	s.templates[t] = err == nil
	return err
}

func (s *site) makeHostile(t template) error {
	if err := s.copyDatabase(t.name(), template{}); err != nil {
		return err
	}
	if err := s.execute(t.name(), hostileSQL); err != nil {
		return err
	}
	return s.setPassword(hostileRole, hostileRole)
}

func (s *site) makeInstalled(t template) error {
	empty := template{hostile: t.hostile}
	if err := s.makeTemplate(empty); err != nil {
		return err
	}
	if err := s.copyDatabase(t.name(), empty); err != nil {
		return err
	}
	address := s.server.URL(t.name())
	if t.hostile {
		address = asHostileRole(address)
	}
	pool, err := db.Open(address, "pgtest", 1)
	if err != nil {
		return err
	}
	defer pool.Close()
	_, err = db.Migrate(context.Background(), pool)
	return err
}

func asHostileRole(address string) string {
	u, _ := url.Parse(address) // It is the server's own.
	u.User = url.UserPassword(hostileRole, hostileRole)
	return u.String()
}
