package job

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// history is a database of jobs in every state.
type history struct {
	t *testing.T
	// pool is for the code under test, and admin for the test's own statements.
	pool, admin *pgxpool.Pool
}

var epoch = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

var admin = access.Admin("a test", nil)

const someParent = "job_000000000000000100000000000000000000000000000001"

func newHistory(t *testing.T, url string) history {
	t.Helper()
	open := func(url string) *pgxpool.Pool {
		pool, err := db.Open(url, "test", 1)
		must(t, err)
		t.Cleanup(pool.Close)
		return pool
	}
	h := history{t, open(url), open(pgtest.Admin(url))}
	_, err := db.Migrate(t.Context(), h.pool)
	must(t, err)
	return h
}

// fill stores the jobs of a query that gives id, created_at, target, key, parent and state.
func (h history) fill(query string) {
	h.t.Helper()
	_, err := h.admin.Exec(h.t.Context(), `
		create table public.model (id, created_at, target, key, parent, state, finished_at) as
		select *, case when state in ('succeeded', 'dead', 'canceled') then created_at + id % 7 * interval '1 hour' end
		from (`+query+`) job (id, created_at, target, key, parent, state);
		insert into sluice.jobs (id, created_at, nonce, priority, target, key, parent, idempotency_key, body)
		select id, created_at, sluice.new_nonce(), 0, target, key, parent, case when id <= 300 then 'i' || id % 2 end, '' from public.model;
		insert into sluice.finished (job_id, finished_at, state, target)
		select id, finished_at, state, case when state <> 'succeeded' then target end from public.model where finished_at is not null;
		insert into sluice.queue (job_id, due_at, owner, body_size, priority, target, key)
		select id, now() + (state = 'scheduled')::int * interval '1 day', nullif(state = 'running', false)::int, 0, 0, target, key
		from public.model where finished_at is null;
		insert into sluice.attempts (job_id, started_at, duration_us, number, interrupted)
		select id, created_at + n * interval '1 s', 0, n, false from generate_series(1, 25) n, public.model where state = 'dead' and id < 100`)
	must(h.t, err)
}

func moment(after time.Duration) pgtype.Timestamptz {
	return pgtype.Timestamptz{Time: epoch.Add(after), Valid: true}
}

func TestEveryFilterFindsExactlyItsJobs(t *testing.T) {
	t.Parallel()
	const jobs = 2*window + 500
	h := newHistory(t, pgtest.Installed(t))
	// The ids have gaps, and are up to 9 s out of step with the times.
	h.fill(fmt.Sprintf(`
		select 3 * n, '2020-01-01Z'::timestamptz + (n + abs(hashint4(n)) %% 10) * interval '1 second',
			case when n %% 1009 = 0 then 'rare' when n %% 3 = 0 then 'a' else 'b' end, (array['', 'x', 'y'])[1 + n %% 11 %% 3],
			case when n %% 97 = 0 then '%s' end,
			(array['succeeded', 'dead', 'canceled', 'ready', 'scheduled', 'running', 'succeeded'])[1 + abs(hashint4(-n)) %% 7]
		from generate_series(1, %d) n`, someParent, jobs))

	rapid.Check(t, func(r *rapid.T) {
		text := func(name string, values ...string) pgtype.Text {
			return pgtype.Text{String: rapid.SampledFrom(values).Draw(r, name), Valid: rapid.Bool().Draw(r, "has "+name)}
		}
		at := func(name string) pgtype.Timestamptz {
			drawn := moment(time.Duration(rapid.IntRange(-20, jobs+20).Draw(r, name)) * time.Second)
			drawn.Valid = rapid.IntRange(0, 2).Draw(r, "has "+name) == 0
			return drawn
		}
		f := &Filter{
			Target: text("target", "a", "b", "rare", "none"), Key: text("key", "", "x"),
			Since: at("since"), Until: at("until"), FinishedSince: at("finished_since"), FinishedUntil: at("finished_until"),
		}
		f.Parent = pgtype.Text{String: someParent, Valid: rapid.IntRange(0, 5).Draw(r, "parent") == 5}
		f.IdempotencyKey = pgtype.Text{String: "i1", Valid: rapid.IntRange(0, 7).Draw(r, "idempotency key") == 7}
		if rapid.IntRange(0, 3).Draw(r, "has states") > 0 {
			f.States = rapid.SliceOfNDistinct(rapid.SampledFrom(States), 1, 4, rapid.ID).Draw(r, "states")
		}
		if f.check() != nil {
			return
		}
		by, reached := admin, []string{"a", "b", "rare"}
		if scope := rapid.SampledFrom([]access.Scope{nil, nil, {"a", "r*"}, {"ra", "b"}, {"*"}, {"_*"}}).Draw(r, "scope"); scope != nil {
			by, reached = access.Scoped("team", access.Read, scope, nil), slices.DeleteFunc(reached, func(name string) bool { return !scope.Has(name) })
		}
		rows, _ := h.admin.Query(t.Context(), `
			select id from public.model
			where ($1::text[] is null or state = any ($1)) and ($2::text is null or target = $2) and ($3::text is null or key = $3)
			  and ($4::text is null or parent = $4) and ($5::timestamptz is null or created_at >= $5)
			  and ($6::timestamptz is null or created_at < $6) and ($7::timestamptz is null or finished_at >= $7)
			  and ($8::timestamptz is null or finished_at < $8) and ($9::text is null or id <= 300 and id % 2 = 1) and target = any ($10)
			order by id desc`, f.States, f.Target, f.Key, f.Parent, f.Since, f.Until, f.FinishedSince, f.FinishedUntil, f.IdempotencyKey, reached) // CollectRows reports the error.
		want, err := pgx.CollectRows(rows, pgx.RowTo[int64])
		must(r, err)

		// With no time to search, pages end early too.
		until := time.Now().Add(rapid.SampledFrom([]time.Duration{0, time.Hour}).Draw(r, "search time"))
		limit := 1 + len(want)/rapid.IntRange(1, 4).Draw(r, "pages")
		var got []int64
		for cursor, more := int64(0), true; more; more = cursor != 0 {
			var ids []int64
			ids, cursor, err = newWalk(h.pool, by, f, newestFirst).page(t.Context(), cursor, limit, until)
			if must(r, err); len(ids) > limit {
				r.Fatalf("a page of %d has %d jobs", limit, len(ids))
			}
			got = append(got, ids...)
		}
		if !slices.Equal(got, want) {
			r.Fatalf("listed %d jobs, want %d", len(got), len(want))
		}
		if f.States != nil && !slices.Contains(f.States, Running) {
			tally, err := Retry.all(t.Context(), h.pool, by, nil, f)
			if must(r, err); tally.Count != len(want) {
				r.Fatalf("a dry run counted %d, want %d", tally.Count, len(want))
			}
		}
	})
}

func TestAPageReadsAboutAPageOfRowsWhateverTheStatistics(t *testing.T) {
	t.Parallel()
	h := newHistory(t, pgtest.Direct(pgtest.Installed(t)))
	analyze := func() {
		_, err := h.admin.Exec(t.Context(), "analyze")
		must(t, err)
	}
	analyze()
	// What is looked for lies at the old end, behind all the rest.
	h.fill(fmt.Sprintf(`
		select n, '2020-01-01Z'::timestamptz + n * interval '1 second', case when n <= 100 and n %% 2 = 0 then 'rare' else 'common' end,
			case when n <= 100 then 'rare' when n %% 10 = 0 then 'common' else '' end,
			case when n <= 50 then '%s' end,
			case when n <= 50 then 'dead' when n <= 100 then 'running' when n <= 20000 then 'canceled' when n <= 40000 then 'succeeded' else 'ready' end
		from generate_series(1, 60000) n`, someParent))

	for range 2 {
		for name, f := range map[string]Filter{
			"all":                      {},
			"a quiet team's":           {},
			"dead":                     {States: []string{Dead}},
			"running":                  {States: []string{Running}},
			"succeeded":                {States: []string{Succeeded}},
			"a target's":               {Target: Text("rare")},
			"a target's dead":          {Target: Text("rare"), States: []string{Dead}},
			"a busy target's dead":     {Target: Text("common"), States: []string{Dead}},
			"a key's":                  {Key: Text("rare")},
			"a key's in a busy target": {Key: Text("rare"), Target: Text("common")},
			"a key's unfinished":       {Key: Text("rare"), States: []string{Scheduled, Ready, Running}},
			"an idempotency key's":     {IdempotencyKey: Text("i0")},
			"the same in a target":     {IdempotencyKey: Text("i1"), Target: Text("common")},
			"dead or running":          {States: []string{Running, Dead}},
			"dead or canceled":         {States: []string{Dead, Canceled}},
			"a parent's":               {Parent: Text(someParent)},
			"old":                      {Until: moment(time.Minute)},
			"the newest, and no more":  {Since: moment(59_991 * time.Second)},
		} {
			by := admin
			if name == "a quiet team's" {
				by = access.Scoped("team", access.Read, access.Scope{"r*"}, nil)
			}
			n := pgtest.Buffers(t, h.admin, h.pool, func() {
				jobs, _, err := List(t.Context(), h.pool, by, &f, "", 10)
				if must(t, err); len(jobs) != 10 {
					t.Errorf("%s: listed %d jobs, want 10", name, len(jobs))
				}
			})
			// The smallest of the tables has about 300 pages.
			most := 270
			if f.Since.Valid || f.Until.Valid {
				most += 150 // For the binary search.
			}
			if n > most {
				t.Errorf("%s: a page of 10 read %d buffers", name, n)
			}
		}
		analyze()
	}
}

func TestATimeIsFoundInOnePassOverDeletedJobs(t *testing.T) {
	t.Parallel()
	h := newHistory(t, pgtest.Direct(pgtest.Installed(t)))
	h.fill("select n, '2020-01-01Z'::timestamptz + n * interval '1 minute', 't', 'k', null, 'ready' from generate_series(1, 30000) n")
	snapshot, err := pgx.Connect(t.Context(), h.admin.Config().ConnString())
	must(t, err)
	defer snapshot.Close(t.Context())
	_, err = snapshot.Exec(t.Context(), "begin isolation level repeatable read; select")
	must(t, err)
	_, err = h.admin.Exec(t.Context(), "delete from sluice.jobs where id <= 29000")
	must(t, err)

	cost := func(f Filter) int {
		return pgtest.Buffers(t, h.admin, h.pool, func() {
			_, _, err := newWalk(h.pool, admin, &f, newestFirst).page(t.Context(), 0, 10, time.Now().Add(time.Hour))
			must(t, err)
		})
	}
	// No job lacks a key, so that search passes them all, and reads three pages for each job that is left.
	if search, pass := cost(Filter{Since: moment(0)}), cost(Filter{Key: pgtype.Text{Valid: true}})-3*1000; search > 2*pass {
		t.Errorf("the search read %d buffers, and one pass %d", search, pass)
	}
}
