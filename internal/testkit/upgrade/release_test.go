package upgrade

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testkit/pgtest"
)

func TestMain(m *testing.M) { os.Exit(pgtest.Main(m)) }

// recording is what the earlier release was told and what it said, up to the moment of the dump.
// Its dispatcher was killed with requests open, and that lease has run out.
type recording struct {
	At time.Time
	// Host is where every target's URL points.
	Host string
	// Secrets both sign for the target ep_2aBcDe.
	Secrets []string
	// Config was SLUICE_CONFIG, at revision 7. Document was applied under the default owner.
	Config, Document string
	// Jobs has ids by a label, and Specs the requests that made them.
	Jobs, Specs map[string]string
	// Answers has the API's answers by their paths.
	Answers map[string]json.RawMessage
	// Bodies has every job's body by its id.
	Bodies map[string][]byte
	// Sent says by a job's id how it was sent, or one just like it, less the headers that differ between attempts.
	Sent map[string]struct {
		Method, URI string
		Header      http.Header
	}
}

// moment matches a time in SQL or JSON, up to its seconds. The schema's constants are earlier than 2020.
var moment = regexp.MustCompile(`20[2-9]\d-\d\d-\d\d[ T]\d\d:\d\d:\d\d`)

// restore loads the dump into an empty database. In it and in the recording, every time moves forward as if
// the dump had just been taken, and every URL points to host.
func restore(t *testing.T, databaseURL, host string) (old recording) {
	t.Helper()
	recorded, dump := readFile(t, "recording.json"), readFile(t, "database.sql")
	var first recording
	check(t, json.Unmarshal([]byte(recorded), &first))
	since := time.Since(first.At).Truncate(time.Second)
	move := func(text string) string {
		return moment.ReplaceAllStringFunc(strings.ReplaceAll(text, first.Host, host), func(written string) string {
			layout := "2006-01-02" + written[10:11] + "15:04:05"
			at, err := time.Parse(layout, written)
			check(t, err)
			return at.Add(since).Format(layout)
		})
	}
	check(t, json.Unmarshal([]byte(move(recorded)), &old))

	psql := exec.Command(filepath.Join(pgtest.BinDir(t), "psql"), "--no-psqlrc", "--quiet", "--single-transaction",
		"--set=ON_ERROR_STOP=1", "--file=-", "--dbname", pgtest.Direct(databaseURL))
	psql.Stdin = strings.NewReader(move(dump))
	if out, err := psql.CombinedOutput(); err != nil {
		t.Fatalf("psql: %v\n%s", err, out)
	}
	return old
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	check(t, err)
	return string(text)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// losses lists what the JSON value was has that is lacks or has otherwise. An object may have gained members.
func losses(place string, was, is json.RawMessage) (lost []string) {
	var oldMembers, newMembers map[string]json.RawMessage
	var oldItems, newItems []json.RawMessage
	switch {
	case json.Unmarshal(was, &oldMembers) == nil && json.Unmarshal(is, &newMembers) == nil && oldMembers != nil && newMembers != nil:
		for name, member := range oldMembers {
			lost = append(lost, losses(place+" ."+name, member, newMembers[name])...)
		}
	case json.Unmarshal(was, &oldItems) == nil && json.Unmarshal(is, &newItems) == nil && len(oldItems) == len(newItems) && len(oldItems) > 0:
		for i, item := range oldItems {
			lost = append(lost, losses(fmt.Sprintf("%s [%d]", place, i), item, newItems[i])...)
		}
	case canonical(was) != canonical(is):
		lost = append(lost, fmt.Sprintf("%s was %.300s, and is %.300s", place, canonical(was), canonical(is)))
	}
	return lost
}

// canonical writes a value without white space, and with one way of escaping.
func canonical(value json.RawMessage) string {
	text, err := json.Marshal(value)
	if err != nil || value == nil {
		return "missing"
	}
	return string(text)
}

func TestLossesAreFoundAtAnyDepth(t *testing.T) {
	t.Parallel()
	const was = `{"a": [{"b": 1, "c": null}], "d": {}, "e": []}`
	for is, want := range map[string]int{
		`{"e":[],"d":{},"a":[{"b":1,"c":null,"new":2}]}`: 0,
		`{"a":[{"b":2,"c":null}],"d":{},"e":[]}`:         1,
		`{"a":[{"b":1}],"d":{},"e":[]}`:                  1,
		`{"a":[],"d":null,"e":[1]}`:                      3,
	} {
		if got := losses("", []byte(was), []byte(is)); len(got) != want {
			t.Errorf("%s: got %q, want %d", is, got, want)
		}
	}
}
