package db_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/testkit/pgtest"
)

func TestMistypedURLIsRefusedWithoutItsPassword(t *testing.T) {
	t.Parallel()
	for _, url := range []string{
		"hunter2",
		"postgres://u:hunter2@localhost:port/app",
		"postgres://u:hunter2@localhost/app?sslmode=yes",
		"postgres://u:hunter2@localhost/app?sslrootcert=/missing;password=hunter2",
		"postgres://u:hunter2%zz@localhost/app",
		"postgres://u:x@hunter2@localhost/app",
		"postgres://u:x@hunter2/y@localhost/app",
		"postgres://u:x@hunter2?y=z@localhost/app",
		"postgres://u:x@hunter2?y@localhost/app?sslmode=require",
		"postgres://u:12/hunter2@localhost/app",
		"postgresql://u%3Ahunter2@localhost/app",
		"postgres://u:/hunter2@localhost/app",
		"postgres://localhost/app&password=hunter2",
		"postgres://localhost?password=hunter2@x",
		`"postgres://u:hunter2@localhost/app?sslmode=require`,
		"postgres://u:x@hunter2?schema=y@localhost/app",
		"postgres://u:x@hunter2?pgbouncer=y@localhost/app",
		"postgres:/u:hunter2@localhost/app?sslmode=require",
		"u:hunter2@localhost/app?sslmode=require",
		"mysql://u:hunter2@localhost/app?ssl=true",
		"jdbc:postgresql://localhost/app;user=u;password=hunter2",
		"DATABASE_URL=postgres://u:hunter2@localhost/app",
		"dbname=postgres://u:hunter2@localhost/app",
		"Host=localhost;Username=u;Password=hunter2",
		"host=localhost,password=hunter2",
		"host=localhost user= password=hunter2",
		"host=localhost password='hunter2",
		"host=localhost password=x hunter2 user=u",
	} {
		if err := db.CheckURL(url); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want an error without the password", url, err)
		}
	}
}

func TestUsualURLsAreAccepted(t *testing.T) {
	t.Parallel()
	for url, password := range map[string]string{
		"postgresql://u:p@localhost:5432/app?sslmode=require&application_name=a@b": "p",
		"postgres://u%40server:p%40%2F%3F%25@[::1]/a%40b":                          "p@/?%",
		"postgres://IAM%3Au:p@localhost/app":                                       "p",
		"postgres://u:p#?:=&@localhost/app":                                        "p#?:=&",
		"postgres://u:p@localhost:1,localhost:2/app?target_session_attrs=primary":  "p",
		"postgres:///app?host=/run/a:b:c&user=u@project.iam&password=p@":           "p@",
		"postgres://u:p@localhost/app?options=-c%20TimeZone%3DUTC&my.setting=1":    "p",
		"host=localhost user=u@server password='p @://password=' dbname=app":       "p @://password=",
	} {
		if got := open(t, url, 1).Config().ConnConfig.Password; got != password {
			t.Errorf("%s: got the password %q, want %q", url, got, password)
		}
	}
}

func TestConnectionsAreNamedUnlessTheURLNamesThem(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	for suffix, want := range map[string]string{"": "test", "&application_name=mine": "mine"} {
		if got := selected[string](t, open(t, url+suffix, 1), "show application_name"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAListenerHearsAWakeUp(t *testing.T) {
	t.Parallel()
	pool, err := db.Open(pgtest.Direct(pgtest.Database(t)), "test", 1)
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- db.Listen(ctx, pool, cancel) }()
	pgtest.Eventually(t, "the listener to be woken", func() bool { return db.Wake(t.Context(), pool) == nil && ctx.Err() != nil })
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Errorf("Listen returned %v", err)
	}
}
