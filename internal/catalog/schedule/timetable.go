package schedule

import (
	"time"

	cron "github.com/netresearch/go-cron"
)

// timetable says when a schedule ticks: at an interval, or by a cron expression in a zone.
type timetable struct {
	every time.Duration

	// wall is asked only about clock readings, written as times in UTC. Daylight saving is dealt with
	// here, because the library fires twice in a repeated hour, and takes every change to be an hour long.
	wall *cron.SpecSchedule
	zone *time.Location
	// anyHour is set if the hour is a wildcard. Then ticks come whenever the clock shows a match.
	// Otherwise each matching reading ticks once, when the clock first reaches or passes it.
	anyHour bool
}

// first returns the first tick of a schedule that starts now.
func (t timetable) first(now time.Time) time.Time { return t.next(now, now) }

// next returns the first tick after now, given an earlier tick. It is zero if there is none.
func (t timetable) next(tick, now time.Time) time.Time {
	if t.every != 0 {
		return now.Add(t.every - now.Sub(tick)%t.every)
	}
	// Each round looks in one span of time over which the zone's offset stays the same.
	start, end, offset := t.span(now)
	passed := now.Add(offset)
	if !t.anyHour && !start.IsZero() {
		// The clock may have been set back, and be showing these readings for the second time.
		_, _, earlier := t.span(start.Add(-time.Second))
		passed = later(passed, start.Add(earlier-time.Second))
	}
	for {
		reading := t.wall.Next(passed.UTC())
		if reading.IsZero() {
			return reading
		}
		// A reading that the clock skipped lies before the span's start.
		at := later(reading.Add(-offset), start)
		if end.IsZero() || at.Before(end) {
			return at.UTC()
		}
		passed, start = later(passed, end.Add(offset-time.Second)), end
		_, end, offset = t.span(start)
		if t.anyHour {
			passed = start.Add(offset - time.Second)
		}
	}
}

// span returns the zone's offset at a time, and bounds within which it holds. A bound is zero if there is none.
func (t timetable) span(at time.Time) (start, end time.Time, offset time.Duration) {
	at = at.In(t.zone)
	start, end = at.ZoneBounds()
	if !end.IsZero() && !end.After(at) {
		// Where a zone goes by a rule, Go ends each year's last span after 365 days, in a leap year too.
		start, end = end, end.Add(24*time.Hour)
	}
	_, seconds := at.Zone()
	return start, end, time.Duration(seconds) * time.Second
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
