package db_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/internal/db"
)

func TestPatienceDoublesOnlyAfterATimeout(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		hang := func(ctx context.Context) error { return db.Sleep(ctx, time.Hour) }
		fail := func(context.Context) error { return errors.New("at once") }
		succeed := func(context.Context) error { return nil }
		patience := db.Patience{Least: time.Minute}
		for i, step := range []struct {
			work    func(context.Context) error
			minutes float64
		}{{hang, 1}, {fail, 2}, {hang, 2}, {hang, 4}, {hang, 5}, {succeed, 5}, {succeed, 1}} {
			_ = patience.Try(t.Context(), func(ctx context.Context) error {
				if deadline, _ := ctx.Deadline(); time.Until(deadline).Minutes() != step.minutes {
					t.Errorf("try %d has %v, want %v minutes", i+1, time.Until(deadline), step.minutes)
				}
				return step.work(ctx)
			})
		}
	})
}
