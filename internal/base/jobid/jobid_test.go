package jobid

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// A job has one spelling of its id, the one that SQL accepts as a parent.
func FuzzParse(f *testing.F) {
	digits := strings.Repeat("0123456789abcdef", 3)
	for _, seed := range []string{"job_" + digits, "job_" + strings.Repeat("f", 48), "job_" + strings.ToUpper(digits), "job_" + digits + "0", digits, "job_", ""} {
		f.Add(seed)
	}
	form := regexp.MustCompile(`^job_[0-9a-f]{48}$`)
	f.Fuzz(func(t *testing.T, id string) {
		number, nonce, ok := Parse(id)
		if ok != form.MatchString(id) || ok && fmt.Sprintf("job_%016x%x", uint64(number), nonce) != id {
			t.Fatalf("%q reads as %d and %x (%t)", id, number, nonce, ok)
		}
	})
}
