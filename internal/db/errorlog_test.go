package db_test

import (
	"context"
	"io"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/testkit/pgtest"
)

func TestErrorLogWritesALineASecond(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := db.NewErrorLog(slog.New(slog.NewTextHandler(&out, nil)))
		log.Report("stopping", context.Canceled)
		for range 100 {
			log.Report("claiming", io.EOF)
		}
		<-time.After(time.Second)
		log.Report("claiming", io.EOF)
		text := out.String()
		if strings.Count(text, "\n") != 2 || strings.Contains(text, "stopping") || !strings.HasSuffix(text, "others_not_logged=99\n") {
			t.Errorf("got:\n%s", text)
		}
	})
}

func TestErrorLogDropsAMessageThatMayQuoteAValue(t *testing.T) {
	for code, logged := range map[string]bool{"22P02": false, "P0001": false, "57P01": true} {
		var out strings.Builder
		db.NewErrorLog(slog.New(slog.NewTextHandler(&out, nil))).Report("writing", &pgconn.PgError{Code: code, Message: "hush"})
		if strings.Contains(out.String(), "hush") != logged || !strings.Contains(out.String(), code) {
			t.Errorf("logged %s", &out)
		}
	}
}

func TestAStandbysRefusalOfAnUnloggedTableIsAnOutageThatSaysWhy(t *testing.T) {
	t.Parallel()
	primary := pgtest.Server(t, map[string]string{"fsync": "off"})
	url := pgtest.DatabaseOn(t, primary)
	execute(t, open(t, pgtest.Admin(url), 1), "create unlogged table public.epoch (); grant select on public.epoch to public")
	_, url = pgtest.Standby(t, primary, url)
	err := commit(t.Context(), open(t, url, 1), "select from public.epoch")
	var out strings.Builder
	db.NewErrorLog(slog.New(slog.NewTextHandler(&out, nil))).Report("reading", err)
	if db.Code(err) != "0A000" || !db.Unavailable(err) || !strings.Contains(out.String(), "read-only") {
		t.Errorf("got %v, and logged %s", err, &out)
	}
}
