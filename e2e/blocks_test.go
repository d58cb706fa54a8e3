package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func read(t *testing.T, page string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("..", page))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func manual(t *testing.T) (pages []string) {
	t.Helper()
	return strings.Fields(shell(t, "..", "ls README.md docs/*.md docs/*/*.md terraform/README.md terraform/*/README.md"))
}

// block is fenced code in a page of the manual.
type block struct {
	line           int
	language, text string
}

// is reports whether the block is in this language and has this text. Tests find blocks so, since lines and headings move.
func (b block) is(language, text string) bool {
	return b.language == language && strings.Contains(b.text, text)
}

var fence = regexp.MustCompile("(?ms)^ *```(\\w*)[^\n]*\n(.*?)^ *```")

func blocks(t *testing.T, page string) (all []block) {
	t.Helper()
	text := read(t, page)
	for _, at := range fence.FindAllStringSubmatchIndex(text, -1) {
		all = append(all, block{1 + strings.Count(text[:at[0]], "\n"), text[at[2]:at[3]], text[at[4]:at[5]]})
	}
	return all
}

// blockWith returns a page's first block in this language that has this text.
func blockWith(t *testing.T, page, language, text string) string {
	t.Helper()
	for _, b := range blocks(t, page) {
		if b.is(language, text) {
			return b.text
		}
	}
	t.Fatalf("%s has no %s block with %q. If you changed that block, change the text that this test finds it by.", page, language, text)
	return ""
}
