package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/db"
)

// statementUse is how often a statement has run, and how many pages it has read, with the functions that it calls.
type statementUse struct{ calls, pages float64 }

// pageCounts is by the start of the statement's text.
type pageCounts map[string]statementUse

func pagesScenario(ctx context.Context, b *bench) error {
	var first, last map[string]float64
	_, err := b.alternate(ctx, 1, trial{"Sluice", "", func(ctx context.Context, r *rig) (f figures, err error) {
		first, last, err = measurePages(ctx, r)
		return nil, err
	}})
	if err != nil {
		return err
	}
	// A statement that reads nothing at first may go on to read one page.
	growth := func(statement string) float64 { return last[statement] / max(1, first[statement]) }
	maps.DeleteFunc(last, func(statement string, pages float64) bool {
		_, routine := first[statement]
		return !routine || pages == 0
	})
	statements := slices.SortedFunc(maps.Keys(last), func(a, b string) int { return cmp.Compare(growth(b), growth(a)) })
	if len(statements) == 0 {
		return errors.New("no statement ran both at first and at last")
	}
	for _, statement := range statements {
		b.say("  %6.1f to %6.1f pages: %s", first[statement], last[statement], statement)
	}
	b.note("Routine statements that read pages", "%.0f", float64(len(statements)))
	b.atMost("Pages for each call, last over first: the worst statement", "%.2f×", growth(statements[0]), 2)
	b.note("The median statement", "%.2f×", growth(statements[len(statements)/2]))
	return nil
}

// measurePages returns the pages for each call of each statement, in the second sixtieth of the stream and in the last but one.
// It does an hour's work at five times the pace, in jobs and in renewals of the lease.
func measurePages(ctx context.Context, r *rig) (first, last map[string]float64, err error) {
	s := &stream{
		engine: &sluice{env: []string{"SLUICE_LEASE=3s"}}, rate: 5 * 800, batch: 40,
		length: max(r.duration(time.Hour/5), 3*time.Second), snapshot: reader,
		settings: map[string]string{"shared_preload_libraries": "pg_stat_statements"},
	}
	if err := s.prepare(ctx, r, 0); err != nil {
		return nil, nil, err
	}
	if err := r.execute(ctx, "create extension pg_stat_statements"); err != nil {
		return nil, nil, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		_, err := s.flow(ctx, r)
		return err
	})
	group.Go(func() (err error) {
		part := min(time.Minute/5, s.length/6)
		if first, err = r.pagesPerCall(ctx, part, part); err != nil {
			return err
		}
		last, err = r.pagesPerCall(ctx, s.length-4*part, part)
		return err
	})
	err = group.Wait()
	return first, last, err
}

func (r *rig) pagesPerCall(ctx context.Context, after, during time.Duration) (map[string]float64, error) {
	before, err := r.countPages(ctx, after)
	if err != nil {
		return nil, err
	}
	now, err := r.countPages(ctx, during)
	perCall := map[string]float64{}
	for statement, use := range now {
		if calls := use.calls - before[statement].calls; calls > 0 {
			perCall[statement] = (use.pages - before[statement].pages) / calls
		}
	}
	return perCall, err
}

func (r *rig) countPages(ctx context.Context, after time.Duration) (pageCounts, error) {
	if err := db.Sleep(ctx, after); err != nil {
		return nil, err
	}
	rows, _ := r.db.Query(ctx, `select queryid, query, calls::float8, (shared_blks_hit + shared_blks_read)::float8
		from pg_stat_statements where query not like '%pg_stat_statements%'`) // ForEachRow returns its error.
	counts := pageCounts{}
	var id int64
	var text string
	var use statementUse
	_, err := pgx.ForEachRow(rows, []any{&id, &text, &use.calls, &use.pages}, func() error {
		counts[fmt.Sprintf("%.110s (%d)", strings.Join(strings.Fields(text), " "), id)] = use
		return nil
	})
	return counts, err
}
