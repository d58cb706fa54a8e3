package sql_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/sql"
)

// scripts returns the names and the texts of the schema's files that match a pattern.
func scripts(t *testing.T, pattern string) (files, texts []string) {
	t.Helper()
	files, err := fs.Glob(sql.Migrations, pattern)
	if err != nil || len(files) == 0 {
		t.Fatalf("no file matches %s (%v)", pattern, err)
	}
	for _, file := range files {
		text, err := sql.Migrations.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		texts = append(texts, strings.ReplaceAll(string(text), "\r\n", "\n"))
	}
	return files, texts
}

// Without a new version, a database that has the old functions would keep them.
func TestChangedFunctionsHaveANewVersion(t *testing.T) {
	t.Parallel()
	_, texts := scripts(t, "functions/*.sql")
	want := fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(texts, ""))))
	_, stated := scripts(t, "functions/version")
	var version int
	var digest string
	if _, err := fmt.Sscan(stated[0], &version, &digest); err != nil {
		t.Fatalf("functions/version must hold a number and a digest: %v", err)
	}
	if digest == want {
		return
	}
	if !*updateSchema {
		t.Fatal("the functions have changed; run `go test ./sql -update`")
	}
	if err := os.WriteFile("functions/version", fmt.Appendln(nil, version+1, want), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestEachFunctionIsInTheFileOfItsName(t *testing.T) {
	t.Parallel()
	const lastMigrationWithFunctions = 9
	definition := regexp.MustCompile(`(?i)create (?:or replace )?function sluice\.(\w+)`)
	files, texts := scripts(t, "*/*.sql")
	for i, file := range files {
		for _, match := range definition.FindAllStringSubmatch(texts[i], -1) {
			home := "functions/" + match[1] + ".sql"
			// A later migration makes a function with no body in order to give it the grants of one with other arguments.
			isEarly := path.Base(file) < fmt.Sprintf("%04d", lastMigrationWithFunctions+1)
			if path.Dir(file) == "migrations" && (isEarly || strings.Contains(texts[i], "language sql as 'select null'")) {
				// Only the first release calls insert_jobs, so it stays as that release made it.
				if _, err := fs.Stat(sql.Migrations, home); err != nil && match[1] != "insert_jobs" {
					t.Error(err)
				}
			} else if file != home || !strings.HasPrefix(match[0], "create or replace") {
				t.Errorf("%s has %q; write it in %s, with \"create or replace\"", file, match[0], home)
			}
		}
	}
}

func TestOneFunctionWritesArrivalsAndOneEndsJobs(t *testing.T) {
	t.Parallel()
	writes := regexp.MustCompile(`(?i)(?:into|copy)\s+sluice\.(arrivals|finished)\b`)
	makesClaimable := regexp.MustCompile(`(?i)into\s+sluice\.queue\b|update\s+sluice\.queue\b[^;)]*\b(owner = null|due_at =)`)
	var writers []string
	for _, root := range []string{"../internal", "functions"} {
		err := filepath.WalkDir(root, func(file string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || strings.HasSuffix(file, "_test.go") || strings.Contains(file, "testkit") {
				return err
			}
			text, err := os.ReadFile(file)
			for _, match := range writes.FindAllSubmatch(text, -1) {
				writers = append(writers, fmt.Sprintf("%s writes %s", filepath.ToSlash(file), match[1]))
			}
			if makesClaimable.Match(text) && !strings.Contains(string(text), "sluice.announce(") {
				t.Errorf("%s makes rows of the queue claimable, and must pass them to sluice.announce", file)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	want := []string{"functions/announce.sql writes arrivals", "functions/finish_jobs.sql writes finished"}
	if !slices.Equal(writers, want) {
		t.Errorf("got %q, want only %q", writers, want)
	}
}
