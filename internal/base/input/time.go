package input

import (
	"fmt"
	"regexp"
	"strings"
	"time"
	"unicode"

	"github.com/sluice/sluice/internal/base/problem"
)

var (
	// moment has the year, month, day, hour, minute, second, its fraction, and what follows them.
	moment = regexp.MustCompile(`^(\d{4})-?(\d\d)-?(\d\d)(?:[T ](\d\d?):?(\d\d)(?::?(\d\d)([.,]\d+)?)? ?(.*))?$`)
	// offset has the sign, hours, minutes and seconds. Go prints the zone's name after it, and Java the same in brackets.
	offset = regexp.MustCompile(`^(?:UTC|GMT)?([-+])(\d\d?)(?::?(\d\d)(?::(\d\d))?)?(?: [A-Z]+| [-+]\d+|\[[^]]+\])?$`)
	utc    = regexp.MustCompile(`^(?:Z|UTC|GMT)(?:\[[^]]+\])?$`)
	// inWords has the date, and the time with its zone. JavaScript prints the zone's name after them, in parentheses.
	inWords = regexp.MustCompile(`^([A-Z].* \d{4}) (\d\d?:[^(]*?)(?: \(.*\))?$`)
	// yearLast is how date(1) and Java print a time.
	yearLast = regexp.MustCompile(`^([A-Z]{3} [A-Z]{3} \d\d?) (\d\d:.*) (\d{4})$`)
	// zoneName is one such as CST or Europe/Oslo.
	zoneName = regexp.MustCompile(`^(?:[A-Z]{3,5}|[A-Z]+/[A-Z_/-]+)$`)
)

// ParseTime reads an ISO 8601 time that has an offset, the variants of it that databases and languages print, and HTTP's dates.
func ParseTime(text string) (time.Time, error) {
	if len(text) > MaxScalar {
		return time.Time{}, overlong(text)
	}
	plain := inFigures(strings.ToUpper(strings.Join(strings.Fields(text), " ")))
	notATime := fmt.Errorf(`%s is not a time; write it as "2030-01-31T09:00:00Z"`, problem.Quote(text))
	m := moment.FindStringSubmatch(plain)
	if m == nil {
		return time.Time{}, notATime
	}
	clock := fmt.Sprintf("%s-%s-%s %02s:%02s:%02s%s", m[1], m[2], m[3], m[4], m[5], m[6], m[7])
	zone := utc.ReplaceAllString(m[8], "+0")
	shift := "+00:00:00"
	o := offset.FindStringSubmatch(zone)
	if o != nil {
		shift = fmt.Sprintf("%s%02s:%02s:%02s", o[1], o[2], o[3], o[4])
	}
	t, err := time.Parse(time.DateTime+"-07:00:00", clock+shift)
	switch {
	case err != nil:
	case o != nil:
		return t.UTC(), nil
	case m[4] == "":
		return time.Time{}, fmt.Errorf(`%s is ambiguous without a time of day and an offset; write it as "%s"`,
			problem.Quote(text), t.Format(time.RFC3339))
	case zone == "", zoneName.MatchString(zone):
		// CST is three zones, and a place has each time of one hour a year twice.
		return time.Time{}, fmt.Errorf("%s is ambiguous without an offset; add Z for UTC, or one such as +02:00", problem.Quote(text))
	}
	return time.Time{}, notATime
}

// inFigures rewrites a time that names its month as 2030-01-31 09:00:00 and its zone, and returns any other as it is.
func inFigures(text string) string {
	m := inWords.FindStringSubmatch(yearLast.ReplaceAllString(text, "$1 $3 $2"))
	if m == nil {
		return text
	}
	for _, layout := range []string{"Mon, 2 Jan 2006", "Mon Jan 2 2006"} {
		if day, err := time.Parse(layout, m[1]); err == nil {
			return day.Format(time.DateOnly) + " " + m[2]
		}
	}
	return text
}

// ParsePast is ParseTime that also reads a duration before now.
// That needs a unit, or a year or a Unix time would pass for seconds.
func ParsePast(text string, now time.Time) (time.Time, error) {
	span := strings.TrimSuffix(strings.TrimSpace(text), " ago")
	ago, err := ParseDuration(span)
	if err == nil && ago >= 0 && unicode.IsLetter(rune(span[len(span)-1])) {
		return now.Add(-ago), nil
	}
	at, err := ParseTime(text)
	if err != nil {
		return at, fmt.Errorf("%w, or how long ago, such as 90m, 2h or 7d", err)
	}
	return at, nil
}
