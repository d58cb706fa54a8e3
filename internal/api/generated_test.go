package api

import (
	"bytes"
	"flag"
	"os"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/internal/api/openapi"
)

var update = flag.Bool("update", false, "write openapi.json")

func TestOpenAPIIsGenerated(t *testing.T) {
	t.Parallel()
	pool, err := pgxpool.New(t.Context(), "") // It connects only when it is used, and here it is not.
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	want, err := openapi.Generate(New(Config{Pool: pool}).routes)
	if err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile("openapi.json", want, 0o644); err != nil {
			t.Fatal(err)
		}
	} else if !bytes.Equal(openAPI, want) {
		t.Error("openapi.json is out of date; run `go test ./internal/api -run OpenAPIIsGenerated -update`")
	}
}
