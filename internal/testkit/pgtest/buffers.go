package pgtest

import (
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Buffers returns how many pages of Sluice's tables and indexes are read during work.
// measured is the pool that work uses, which must not go through a pooler: see Direct. admin is the test's own.
func Buffers(t testing.TB, admin, measured *pgxpool.Pool, work func()) int {
	t.Helper()
	total := func() (n int) {
		for _, conn := range append(admin.AcquireAllIdle(t.Context()), measured.AcquireAllIdle(t.Context())...) {
			_, err := conn.Exec(t.Context(), "select pg_catalog.pg_stat_force_next_flush()")
			conn.Release()
			must(t, "flush the statistics", err)
		}
		err := admin.QueryRow(t.Context(), `
			select sum(pg_stat_get_blocks_fetched(oid)) from pg_class where relnamespace = 'sluice'::regnamespace`).Scan(&n)
		must(t, "count buffers", err)
		return n
	}
	before := total()
	work()
	n := total() - before
	if n == 0 {
		t.Fatal("no buffers were counted")
	}
	return n
}
