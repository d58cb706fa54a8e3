package cli_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"
	"unicode/utf16"

	"github.com/sluice/sluice/internal/cli"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func utf16LE(text string) string {
	var out []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + text)) {
		out = binary.LittleEndian.AppendUint16(out, unit)
	}
	return string(out)
}

func TestFileMayHaveAnyLayout(t *testing.T) {
	t.Parallel()
	c, sh := start(t)
	one, two := `{"target": "email", "body": `+oddBody+`}`, `{"target": "email", "body": "é😀"}`
	for _, test := range []struct {
		text   string
		second int
	}{
		{one + "\n" + two, 2},
		{"\uFEFF" + one + "\r\n\r\n \t\r\n" + two + "\r\n\r\n", 4},
		{utf16LE(one + "\r\n" + two + "\r\n"), 2},
		{"[" + one + "," + two + "]", 1},
		{"[" + one + "]\n[]\n[\n" + two + "\n]\n", 4},
		{"{\n\"target\": \"email\",\n\"body\": " + oddBody + "\n}\n" + two, 5},
	} {
		for _, stdin := range []io.Reader{strings.NewReader(test.text), iotest.OneByteReader(strings.NewReader(test.text))} {
			sh.stdin = stdin
			wantIn(t, sh.ok("enqueue", "--json"), `{"line":1,"id":"job_`, fmt.Sprintf("}\n{\"line\":%d,\"id\":\"job_", test.second))
			equal(t, takeBodies(t, c), oddBody+`,"é😀"`)
		}
	}
	for _, empty := range []string{"", "\n", "\uFEFF", "[]"} {
		equal(t, sh.reading(empty).ok("enqueue", "-"), "Enqueued 0 jobs.\n")
	}
	keyed := `{"target": "email", "idempotency_key": "k"}`
	equal(t, sh.reading(keyed+keyed).ok("enqueue"), "Enqueued 1 job, and passed over 1 duplicate.\n")
}

func TestUnreadableFileIsExplainedByLine(t *testing.T) {
	t.Parallel()
	c, sh := start(t)
	good := lines(1, 2)
	for text, want := range map[string]string{
		good + `{"target": 'email'}`:             "line 3, column 12: invalid JSON: invalid character '\\'' at start of value; JSON needs plain double quotes",
		good + `  {"é": True}`:                   "line 3, column 9: invalid JSON",
		good + "{\"target\": \"email\"\n" + good: "line 4, column 1, in the job that begins on line 3: invalid JSON",
		good + `{"target": "em`:                  "line 3: the text ends before this job does",
		good + "\uFEFF" + good:                   "remove this byte-order mark",
		good + "# more\n":                        "JSON has no comments",
		"{},\n{}":                                "line 1, column 3: invalid JSON",
		"[{},\n{},\n]":                           "line 2, column 3: invalid JSON",
		"[{}\n{}]":                               "line 2, column 1: invalid JSON: invalid character '{' after array element",
		"[{},\n{}":                               "line 2: the text ends before the array does",
		good + "]":                               "line 3, column 1: invalid JSON",
		good + "\n42\n":                          `line 4: expected a job such as`,
		"[[{}]]":                                 `line 1: expected a job such as`,
		good + "{\"body\": \"\xe9\"}":            "line 3: the text is not UTF-8",
		utf16LE(good)[2:]:                        "if this is UTF-16",
		utf16LE(`{"body": "`) + "\x00\xd8\"\x00}\x00": "line 1: the text is not valid UTF-16",
		good + "\n" + `{"target": "emale"}`:           "line 4 (job 3): target:",
	} {
		sh.try("enqueue", "-f", file(t, text)).want(t, cli.Refused, want, "No job went in.")
	}
	sh.fails(cli.Failed, "is a directory", "enqueue", "-f", t.TempDir())
	sh.stdin = io.MultiReader(strings.NewReader(`{"body": "`), iotest.ErrReader(syscall.EIO))
	sh.fails(cli.Failed, "can't read standard input: input/output error", "enqueue")
	sh.fails(cli.Usage, "has only 2 jobs", "enqueue", "-f", file(t, good), "--skip", "3")
	equal(t, c.Count("select count(*) from sluice.jobs"), 0)
}

// endless repeats a byte.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(rune(e)), len(p))), nil
}

func TestLineWithoutEndIsRefused(t *testing.T) {
	t.Parallel()
	sh := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a request was sent") })
	sh.stdin = io.MultiReader(strings.NewReader("\n"+`{"body": "`), endless('a'))
	sh.fails(cli.Refused, "standard input, line 2: the job is over the limit of 32 MiB", "enqueue")
}

func TestBatchesAreBoundByCountAndBytes(t *testing.T) {
	t.Parallel()
	c, _ := start(t, "SLUICE_MAX_BODY=8MiB")
	var requests atomic.Int32
	sh := through(t, c, func(*http.Request) bool { return requests.Add(1) > 0 })
	long := `{"target": "email", "body": "` + strings.Repeat("a", 4<<20) + "\"}\n"
	got := sh.try("enqueue", "-f", file(t, lines(1, 1001)+long+lines(1003, 1003)))
	got.want(t, 0, "1000 jobs in, up to line 1000\n")
	equal(t, got.out, "Enqueued 1003 jobs.\n")
	equal(t, requests.Load(), 4)
	equal(t, c.Count("select sum(length(body)) from sluice.jobs where length(body) > 4"), 4<<20+2)
}

func TestStoppedFileGoesOnWithoutLossOrDoubles(t *testing.T) {
	t.Parallel()
	c, sh := start(t)
	for bad, want := range map[string]string{
		`{"target": "email", "priority": 101}`: "input.json, line 7 (job 6): priority: 101 is not between -100 and 100\n",
		`{"target": email}`:                    "input.json, line 7, column 12: invalid JSON",
	} {
		sh.try("enqueue", "--batch-size", "2", "-f", file(t, "\n"+lines(1, 5)+bad+"\n"+lines(7, 7))).want(t, cli.Partial, want,
			"Went in: lines 2 to 5 (jobs 1 to 4)\nNot in: all from line 6 (job 5) on\nTo go on, give the same input with --skip 4.")
		sh.try("enqueue", "--skip", "4", "-f", file(t, "\n"+lines(1, 5)+bad)).want(t, cli.Refused, want, "Went in: none in this run", "--skip 4.")
		equal(t, sh.ok("enqueue", "--skip", "4", "-f", file(t, lines(1, 7))), "Enqueued 3 jobs.\n")
		equal(t, takeBodies(t, c), "1,2,3,4,5,6,7")
	}
}

func TestLostAnswerLeavesOneBatchInDoubt(t *testing.T) {
	t.Parallel()
	c, direct := start(t)
	var requests atomic.Int32
	sh := through(t, c, func(*http.Request) bool { return requests.Add(1)%2 == 1 })
	sh.try("enqueue", "--batch-size", "2", "-f", file(t, lines(1, 5))).want(t, cli.Partial, "no answer from",
		"Went in: lines 1 to 2 (jobs 1 to 2)\nIn doubt: lines 3 to 4 (jobs 3 to 4), stored whole or not at all\nNot in: all after that\n",
		"--skip 4 if they are, or --skip 2 if not.")
	equal(t, takeBodies(t, c), "1,2,3,4")

	var text strings.Builder
	for n := range 5 {
		fmt.Fprintf(&text, `{"target": "email", "body": %d, "idempotency_key": "%[1]d"}`, n+1)
	}
	keyed := file(t, text.String())
	sh.try("enqueue", "--batch-size", "2", "-f", keyed).want(t, cli.Partial, "In doubt: line 1 (jobs 3 to 4)", "safe to give the same input with --skip 2.")
	equal(t, direct.ok("enqueue", "--skip", "2", "-f", keyed), "Enqueued 1 job, and passed over 2 duplicates.\n")
	equal(t, takeBodies(t, c), "1,2,3,4,5")
}

func TestSlowPipeIsNotKeptWaiting(t *testing.T) {
	t.Parallel()
	c, sh := start(t)
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	reader, writer := io.Pipe()
	defer writer.Close()
	receipts := new(sluicetest.Output)
	sh.ctx, sh.stdin, sh.stdout = ctx, reader, receipts
	done := sh.background("enqueue", "--json")
	for n := 1; n <= 2; n++ {
		fmt.Fprint(writer, lines(n, n))
		pgtest.Eventually(t, "a receipt", func() bool { return strings.Count(receipts.String(), "\n") == n })
	}
	fmt.Fprint(writer, `{"target": `)
	interrupt()
	(<-done).want(t, cli.Partial, "interrupted\nWent in: lines 1 to 2 (jobs 1 to 2)\nNot in: all from job 3 on", "--skip 2.")
	equal(t, takeBodies(t, c), "1,2")
}

func TestInterruptWaitsForTheBatchOnItsWay(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]string{
		"answered":   "Went in: lines 1 to 2 (jobs 1 to 2)\nNot in: all from ",
		"unanswered": "Went in: none in this run\nIn doubt: lines 1 to 2 (jobs 1 to 2)",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, _ := start(t)
			ctx, interrupt := context.WithCancel(t.Context())
			defer interrupt()
			release := make(chan struct{})
			sh := through(t, c, func(r *http.Request) bool {
				interrupt()
				sluicetest.Hold(release)(nil, r)
				return true
			})
			sh.ctx, sh.stderr = ctx, new(sluicetest.Output)
			done := sh.background("enqueue", "--batch-size", "2", "-f", file(t, lines(1, 5)))
			pgtest.Eventually(t, "a word on the wait", func() bool { return strings.Contains(sh.stderr.String(), "whether lines 1 to 2 (jobs 1 to 2) went in") })
			if name == "answered" {
				close(release)
			}
			(<-done).want(t, cli.Partial, want, "--skip 2")
			equal(t, takeBodies(t, c), "1,2")
		})
	}
}
