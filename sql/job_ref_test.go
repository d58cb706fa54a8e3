package sql_test

import (
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/base/jobid"
	"github.com/sluice/sluice/internal/testkit/pgtest"
)

func TestGoAndSQLMakeTheSameIDs(t *testing.T) {
	t.Parallel()
	conn, err := pgx.Connect(t.Context(), pgtest.Admin(pgtest.Installed(t)))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(t.Context())
	rows, _ := conn.Query(t.Context(), `
		select number, nonce, key, sluice.job_ref(number, nonce), substr(nonce::text, 15, 1) = version
		from sluice.id_key, unnest($1::uuid[]) with ordinality ours (made, n),
		lateral (values (made, '8'), (sluice.new_nonce(), '8'), (gen_random_uuid(), '4')) given (nonce, version),
		lateral (values (n), (9223372036854775807 - n)) job (number)`, jobid.NewNonces(50)) // ForEachRow returns its error.
	var (
		number     int64
		nonce      jobid.Nonce
		key        []byte
		want       string
		hasVersion bool
	)
	ids := map[string]bool{}
	_, err = pgx.ForEachRow(rows, []any{&number, &nonce, &key, &want, &hasVersion}, func() error {
		if got := jobid.Format(number, nonce, key); got != want || !hasVersion {
			t.Errorf("job %d with the nonce %x is %s in Go, and %s in SQL", number, nonce, got, want)
		}
		ids[want[len(want)-32:]] = true
		return nil
	})
	if err != nil || len(ids) < 150 {
		t.Errorf("compared %d nonces (%v)", len(ids), err)
	}
}
