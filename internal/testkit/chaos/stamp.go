//go:build unix

package chaos

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A request doesn't say which dispatcher sent it. So each job's body has a blank stamp, and a dispatcher's
// link fills that in as the job passes from the database. The length is kept, so the protocol is undisturbed.
const blankStamp = "no-link-has-stamped-this-job-so-far"

func stamp(answer []byte, sender string, now time.Duration) {
	var filled []byte
	for {
		i := bytes.Index(answer, []byte(blankStamp))
		if i < 0 {
			return
		}
		if filled == nil {
			filled = fmt.Appendf(nil, "%s@%0*d", sender, len(blankStamp)-len(sender)-1, now)
		}
		answer = answer[i+copy(answer[i:], filled):]
	}
}

func readStamp(value string) (sender string, loaded time.Duration, err error) {
	sender, digits, _ := strings.Cut(value, "@")
	nanoseconds, err := strconv.ParseInt(digits, 10, 64)
	if err != nil {
		return "", 0, fmt.Errorf("the stamp is %q", value)
	}
	return sender, time.Duration(nanoseconds), nil
}
