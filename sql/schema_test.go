package sql_test

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
	"github.com/sluice/sluice/sql"
)

var updateSchema = flag.Bool("update", false, "write schema.sql and functions/version")

const schemaHeading = `-- The schema that the files in migrations/ and functions/ add up to, for reading. They have the comments and
-- the first rows, so install with ` + "`sluice migrate`" + `. Written by ` + "`go test ./sql -update`" + `: don't edit.

SET check_function_bodies = false;

`

var (
	// dumpPreamble runs up to the first object. A SET further down may be part of a function.
	dumpPreamble  = regexp.MustCompile(`(?s)\A.*?\n(CREATE )`)
	dumpNoise     = regexp.MustCompile(`(?m)^(--\n-- (Name: .*|PostgreSQL database dump complete)\n--|SET default_table.*;|\\unrestrict .*)\n`)
	longSignature = regexp.MustCompile(`(?m)^(CREATE FUNCTION [\w.]+\()(.{100,})(\) RETURNS )`)
	blankLines    = regexp.MustCompile(`\n{3,}`)
)

// dumpSchema returns pg_dump's text without its banners and session settings, and with long signatures folded.
func dumpSchema(t *testing.T, url string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(filepath.Join(pgtest.BinDir(t), "pg_dump"),
		"--schema-only", "--no-owner", "--exclude-schema=hostile", pgtest.Admin(url))
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("pg_dump: %v\n%s", err, &stderr)
	}
	text := dumpNoise.ReplaceAllString(dumpPreamble.ReplaceAllString(string(out), "$1"), "")
	text = longSignature.ReplaceAllStringFunc(text, func(signature string) string {
		parts := longSignature.FindStringSubmatch(signature)
		return parts[1] + "\n    " + strings.ReplaceAll(parts[2], ", ", ",\n    ") + "\n" + parts[3]
	})
	return strings.TrimSpace(blankLines.ReplaceAllString(text, "\n\n")) + "\n"
}

// pg_dump's text differs between versions, so the file is loaded and dumped again before it is compared.
func TestSchemaFileIsWhatTheMigrationsMake(t *testing.T) {
	t.Parallel()
	migrated, loaded := pgtest.Database(t), pgtest.Database(t)
	pool, err := db.Open(migrated, "test", 1)
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	if _, err := db.Migrate(t.Context(), pool); err != nil {
		t.Fatal(err)
	}
	want := dumpSchema(t, migrated)
	if *updateSchema {
		if err := os.WriteFile("schema.sql", []byte(schemaHeading+want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	file, err := os.ReadFile("schema.sql")
	if err == nil {
		_, err = sluicetest.Connect(t, loaded).Exec(t.Context(), string(file))
	}
	if err != nil {
		t.Fatalf("loading schema.sql: %v", err)
	}
	// With an end mark, neither is a prefix of the other.
	gotLines := strings.Split(dumpSchema(t, loaded)+"(the end)", "\n")
	for i, line := range strings.Split(want+"(the end)", "\n") {
		if gotLines[i] != line {
			t.Fatalf("schema.sql is out of date; run `go test ./sql -update`\n      the file: %s\nthe migrations: %s", gotLines[i], line)
		}
	}
}

func TestMigrationsFollowTheRunnersRules(t *testing.T) {
	t.Parallel()
	files, err := fs.Glob(sql.Migrations, "migrations/*")
	if err != nil {
		t.Fatal(err)
	}
	mention, directive := regexp.MustCompile(`(?im)^\s*--\s*oldest.program.*`), regexp.MustCompile(`^-- oldest program: \d+\s*$`)
	for i, file := range files {
		if prefix := fmt.Sprintf("migrations/%04d_", i+1); !strings.HasPrefix(file, prefix) {
			t.Errorf("%s must start with %s: its place in the order is its version", file, prefix)
		}
		script, err := sql.Migrations.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if line := mention.Find(script); line != nil && !directive.Match(line) {
			t.Errorf("%s: %q would be ignored; write \"-- oldest program: N\"", file, line)
		}
	}
}
