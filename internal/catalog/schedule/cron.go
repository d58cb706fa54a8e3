package schedule

import (
	"errors"
	"fmt"
	"strings"
	"time"

	cron "github.com/netresearch/go-cron"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
)

const (
	shortestEvery, longestEvery = time.Second, 3653 * input.Day
	allHours                    = 1<<24 - 1
)

var (
	// 29 February may take 40 years to fall on a given day of the week.
	parser = cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Extended).WithMaxSearchYears(41)

	shorthands = map[string]string{
		"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@weekly": "0 0 * * 0",
		"@monthly": "0 0 1 * *", "@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *",
	}
)

// parseTimetable reads a schedule's cron and timezone.
func parseTimetable(expression, timezone string) (timetable, error) {
	t, err := parseCron(expression)
	if err != nil {
		return t, problem.Invalid.Errorf("cron: %v", err)
	}
	t.zone, err = loadZone(timezone)
	return t, err
}

func parseCron(expression string) (timetable, error) {
	fields := strings.Fields(expression)
	if len(fields) == 0 {
		return timetable{}, errors.New(`is required, such as "0 2 * * *" or "@every 30s"`)
	}
	first := strings.ToLower(fields[0])
	switch {
	case strings.HasPrefix(first, "tz=") || strings.HasPrefix(first, "cron_tz="):
		return timetable{}, errors.New("can't name a time zone; give that as timezone")
	case first == "@every":
		return parseEvery(strings.Join(fields[1:], " "))
	case len(fields) == 1 && shorthands[first] != "":
		return parseFields(strings.Fields(shorthands[first]))
	case first[0] == '@':
		return timetable{}, fmt.Errorf("%s is not one of @hourly, @daily, @weekly, @monthly, @yearly, or @every and a duration",
			problem.Quote(expression))
	case len(fields) != len(cronFields):
		return timetable{}, fmt.Errorf(`needs 5 fields (minute, hour, day of the month, month, day of the week) and has %d; `+
			`for seconds, write "@every 30s"`, len(fields))
	}
	return parseFields(fields)
}

func parseEvery(text string) (timetable, error) {
	every, err := input.ParseDuration(text)
	if err == nil && (every < shortestEvery || every > longestEvery) {
		err = fmt.Errorf("@every takes from 1s to 10 years, not %s", input.Duration(every))
	}
	// PostgreSQL keeps microseconds.
	return timetable{every: every.Truncate(time.Microsecond)}, err
}

func parseFields(written []string) (_ timetable, err error) {
	fields := make([]string, len(written))
	for i, f := range cronFields {
		if fields[i], err = f.read(written[i]); err != nil {
			return timetable{}, fmt.Errorf("the %s, %s: %w", f.name, problem.Quote(written[i]), err)
		}
	}
	parsed, err := parser.Parse(strings.Join(fields, " "))
	wall, ok := parsed.(*cron.SpecSchedule)
	if !ok {
		// The library itself checks only the numbers beside L and W.
		return timetable{}, fmt.Errorf("the %s, %s: %w", cronFields[dayOfMonth].name, problem.Quote(written[dayOfMonth]), err)
	}
	wall.Location = time.UTC
	wildcard := func(place int) bool { return strings.ContainsAny(written[place][:1], "*?") }
	// As in crontab, a day must match both of its fields only if one of them begins with a wildcard.
	wall.DowOrDom = !wildcard(dayOfMonth) && !wildcard(dayOfWeek)
	if wall.Next(time.Unix(0, 0).UTC()).IsZero() {
		return timetable{}, errors.New("never fires: none of its months has such a day")
	}
	// */24 names midnight, and must tick on a day whose clock skips that.
	return timetable{wall: wall, anyHour: wildcard(hour) && fields[hour] != "0" || wall.Hour&allHours == allHours}, nil
}
