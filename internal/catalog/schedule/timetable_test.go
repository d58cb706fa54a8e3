package schedule

import (
	"archive/zip"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/base/problem"
)

func TestTicks(t *testing.T) {
	t.Parallel()
	const layout = "2006-01-02 15:04Z07:00"
	for _, c := range []struct{ name, cron, zone, times string }{
		{"skipped", "0 2 * * *", "America/New_York", "2027-03-13 02:00-05:00, 2027-03-14 03:00-04:00, 2027-03-15 02:00-04:00"},
		{"several skipped", "0,30 2,3 * * *", "Europe/Oslo", "2027-03-27 03:30+01:00, 2027-03-28 03:00+02:00, 2027-03-28 03:30+02:00"},
		{"repeated", "0 1 * * *", "America/New_York", "2027-11-06 01:00-04:00, 2027-11-07 01:00-04:00, 2027-11-08 01:00-05:00"},
		{"from within the repeat", "30 1 * * *", "America/New_York", "2027-11-07 01:10-05:00, 2027-11-08 01:30-05:00"},
		{"wildcard, repeated", "*/30 * * * *", "Europe/Oslo", "2027-10-31 02:00+02:00, 2027-10-31 02:30+02:00, 2027-10-31 02:00+01:00, 2027-10-31 02:30+01:00"},
		{"wildcard, skipped", "15 0-23 * * *", "Europe/Oslo", "2027-03-28 01:15+01:00, 2027-03-28 03:15+02:00"},
		{"half an hour skipped", "15 2 * * *", "Australia/Lord_Howe", "2027-10-02 02:15+10:30, 2027-10-03 02:30+11:00, 2027-10-04 02:15+11:00"},
		{"half an hour repeated", "45 1 * * *", "Australia/Lord_Howe", "2027-04-03 01:45+11:00, 2027-04-04 01:45+11:00, 2027-04-05 01:45+10:30"},
		{"midnight skipped", "@daily", "America/Havana", "2023-03-11 00:00-05:00, 2023-03-12 01:00-04:00, 2023-03-13 00:00-04:00"},
		{"midnight repeated", "@daily", "America/Havana", "2023-11-04 00:00-04:00, 2023-11-05 00:00-04:00, 2023-11-06 00:00-05:00"},
		{"back into yesterday", "30 23 * * *", "America/Santiago", "2023-03-31 23:30-03:00, 2023-04-01 23:30-03:00, 2023-04-02 23:30-04:00"},
		{"a day skipped", "0 12 * * *", "Pacific/Apia", "2011-12-29 12:00-10:00, 2011-12-31 00:00+14:00, 2011-12-31 12:00+14:00"},
		{"a leap year's end", "0 12 * * *", "Europe/Oslo", "2040-12-30 12:00+01:00, 2040-12-31 12:00+01:00, 2041-01-01 12:00+01:00"},
		{"Sunday as 7", "0 0 * * 6-7", "UTC", "2027-01-01 00:00Z, 2027-01-02 00:00Z, 2027-01-03 00:00Z, 2027-01-09 00:00Z"},
		{"a step up to 7", "0 0 * * tue-7/2", "UTC", "2027-01-01 00:00Z, 2027-01-02 00:00Z, 2027-01-05 00:00Z"},
		{"names", "0 0 * Feb fri-MON", "UTC", "2027-01-01 00:00Z, 2027-02-01 00:00Z, 2027-02-05 00:00Z"},
		{"either day", "0 0 13 * fri", "UTC", "2027-01-01 00:00Z, 2027-01-08 00:00Z, 2027-01-13 00:00Z, 2027-01-15 00:00Z"},
		{"both days", "0 0 */2 * fri", "UTC", "2027-01-01 00:00Z, 2027-01-15 00:00Z"},
		{"29 February", "0 0 29 2 *", "Europe/Oslo", "2092-02-29 00:00+01:00, 2096-02-29 00:00+01:00, 2104-02-29 00:00+01:00"},
		{"on a Sunday", "0 0 29 2 */7", "UTC", "2088-02-29 00:00Z, 2128-02-29 00:00Z"},
		{"the last day", "0 0 L * *", "UTC", "2028-01-01 00:00Z, 2028-01-31 00:00Z, 2028-02-29 00:00Z, 2028-03-31 00:00Z, 2028-04-30 00:00Z"},
		{"the last day, in a list", "0 23 15,l * ?", "europe/oslo", "2027-10-01 00:00+02:00, 2027-10-15 23:00+02:00, 2027-10-31 23:00+01:00"},
		{"before the last day", "0 0 L-2 * *", "UTC", "2027-01-01 00:00Z, 2027-01-29 00:00Z, 2027-02-26 00:00Z"},
		{"the last weekday", "0 0 LW * *", "UTC", "2027-01-01 00:00Z, 2027-01-29 00:00Z, 2027-02-26 00:00Z, 2027-03-31 00:00Z"},
		{"the nearest weekday", "0 0 1W * *", "UTC", "2027-04-02 00:00Z, 2027-05-03 00:00Z, 2027-06-01 00:00Z"},
		{"the third Friday", "0 0 ? * Fri#3", "UTC", "2027-01-01 00:00Z, 2027-01-15 00:00Z, 2027-02-19 00:00Z"},
		{"the last Friday and Sunday", "0 0 * * 5L,sunday#l", "UTC", "2027-01-01 00:00Z, 2027-01-29 00:00Z, 2027-01-31 00:00Z, 2027-02-26 00:00Z"},
		{"the first Sunday as 7", "0 0 * * 7#1", "UTC", "2027-01-01 00:00Z, 2027-01-03 00:00Z, 2027-02-07 00:00Z"},
		{"a step of an hour", "*/60 * * * *", "utc", "2027-01-01 00:00Z, 2027-01-01 01:00Z, 2027-01-01 02:00Z"},
		{"a step of a day", "0 */24 * * *", "America/Havana", "2023-03-11 00:00-05:00, 2023-03-12 01:00-04:00, 2023-03-13 00:00-04:00"},
		{"a step of a year", "0 0 1 */12 *", "UTC", "2027-01-01 00:00Z, 2028-01-01 00:00Z"},
		{"steps past their range", "5-10/15,50/20 * * * *", "UTC", "2027-01-01 00:00Z, 2027-01-01 00:05Z, 2027-01-01 00:50Z, 2027-01-01 01:05Z"},
		{"a step that wraps", "0 22-3/2 * * *", "UTC", "2027-01-01 12:00Z, 2027-01-01 22:00Z, 2027-01-02 00:00Z, 2027-01-02 02:00Z, 2027-01-02 22:00Z"},
		{"months that wrap", "0 0 1 nov-mar/2 *", "UTC", "2027-06-01 00:00Z, 2027-11-01 00:00Z, 2028-01-01 00:00Z, 2028-03-01 00:00Z, 2028-11-01 00:00Z"},
		{"whole names, and spaces", " 00\t09  * FEBRUARY Tues-Wednesday ", " america/new york ", "2027-01-01 00:00Z, 2027-02-02 09:00-05:00, 2027-02-03 09:00-05:00"},
		{"weekly", "@WEEKLY", "Asia/Kathmandu", "2027-01-01 00:00+05:45, 2027-01-03 00:00+05:45"},
		{"an interval knows no zone", "@every 1d", "Europe/Oslo", "2027-03-27 12:00+01:00, 2027-03-28 13:00+02:00"},
	} {
		table, err := parseTimetable(c.cron, c.zone)
		if err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		times := strings.Split(c.times, ", ")
		at, err := time.Parse(layout, times[0])
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range times[1:] {
			if at = table.next(at, at); at.In(table.zone).Format(layout) != want {
				t.Errorf("%s: got %v, want %s", c.name, at.In(table.zone), want)
			}
		}
	}
}

func TestBadTimetables(t *testing.T) {
	t.Parallel()
	refused := func(cron, zone, want string) {
		t.Helper()
		if _, err := parseTimetable(cron, zone); problem.KindOf(err) != problem.Invalid || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q in %q: got %v, want %s", cron, zone, err, want)
		}
	}
	for want, crons := range map[string][]string{
		"is required":            {"", " \t"},
		"needs 5 fields":         {"* * * *", "0 0 0 * * *", "0 2 * * * /bin/backup", "hourly"},
		"can't name a time zone": {"TZ=UTC 0 2 * * *", "CRON_TZ=Europe/Oslo 0 2 * * *", "TZ="},
		`the day of the week, "mon,*": a list of days can't have a *`: {"0 0 13 * mon,*"},
		`the minute, "*/90": a step can't be over 60`:                 {"*/90 * * * *"},
		"never fires":             {"0 0 30 2 *", "0 0 31 4,6 *", "* * 31 2 */2", "0 0 30W 2 *"},
		"the minute":              {"60 * * * *", ", * * * *", "*-5 * * * *", "*/0 * * * *", "1,,2 * * * *", "H * * * *", "-1 * * * *", "99999999999999999999 * * * *"},
		"the hour":                {"0 24 * * *", "0 9–17 * * *", "0 mon * * *"},
		"the day of the month":    {"0 0 0 * *", "0 0 L-31 * *", "0 0 32W * *", "0 0 W * *", "0 0 1-L * *"},
		"the month":               {"0 0 * 13 *", "0 0 * janvier *", "0 0 * L *"},
		"the day of the week":     {"0 0 * * 8", "0 0 * * fri#6", "0 0 * * L", "0 0 * * 8L", "0 0 * * sat-tue/2", "0 0 * * 7-4/2", "0 0 * * tue-sun/2"},
		"@every takes from 1s":    {"@every 999ms", "@every 0", "@every -1h", "@every 4000d"},
		`"5 mins" is not a dura`:  {"@every 5 mins"},
		`"" is not a duration`:    {"@every"},
		`"@reboot" is not one of`: {"@reboot"},
		`"@daily 2" is not one`:   {"@daily 2"},
	} {
		for _, cron := range crons {
			refused(cron, "UTC", "cron: "+want)
		}
	}
	for _, zone := range []string{"", "Local", "localtime", "right/UTC", "Europe", "Europe/Olso", "local", "+02:00", "Europe/../UTC"} {
		refused("@daily", zone, "timezone: ")
	}
}

func TestEveryZoneIsFoundInAnyCase(t *testing.T) {
	t.Parallel()
	root, err := exec.CommandContext(t.Context(), "go", "env", "GOROOT").Output()
	if err != nil {
		t.Fatal(err)
	}
	zones, err := zip.OpenReader(filepath.Join(strings.TrimSpace(string(root)), "lib", "time", "zoneinfo.zip"))
	if err != nil || len(zones.File) < 500 {
		t.Fatalf("Go's zones can't be listed: %v", err)
	}
	defer zones.Close()
	for _, file := range zones.File {
		for _, typed := range []string{strings.ToLower(file.Name), strings.ToUpper(file.Name)} {
			if zone, err := loadZone(typed); err != nil || zone.String() != file.Name {
				t.Errorf("%s: got %v (%v), want %s", typed, zone, err, file.Name)
			}
		}
	}
}

func TestAnyTextIsRefusedOrTicks(t *testing.T) {
	t.Parallel()
	word := rapid.OneOf(rapid.Just("*"), rapid.StringMatching(`(\*|\?|[0-9]{1,2}|feb|sun|[-,/#LWH@]|TZ=|@every){1,3}`), rapid.StringMatching(`[0-7](-[0-7])?(/[0-3])?`))
	rapid.Check(t, func(t *rapid.T) {
		for range 20 {
			text := strings.Join(rapid.SliceOfN(word, 4, 6).Draw(t, "fields"), " ")
			now := time.Unix(1_800_000_000, 0)
			if table, err := parseTimetable(text, "Europe/Oslo"); err == nil && !table.first(now).After(now) {
				t.Fatalf("%q is accepted, and has no tick", text)
			}
		}
	})
}

// The model watches a clock minute by minute, around a change of its zone.
func TestNextAgreesWithWatchingTheClock(t *testing.T) {
	t.Parallel()
	zones := []string{"Europe/Oslo", "America/New_York", "Australia/Lord_Howe", "America/Havana", "America/Santiago", "Asia/Beirut",
		"Antarctica/Troll", "Africa/Casablanca", "Pacific/Chatham", "America/Nuuk", "Europe/Dublin", "Pacific/Apia", "Asia/Kolkata"}
	some := func(t *rapid.T, name string, values ...int) (string, func(int) bool) {
		chosen := rapid.SliceOfN(rapid.SampledFrom(values), 0, 3).Draw(t, name)
		if len(chosen) == 0 {
			return "*", func(int) bool { return true }
		}
		return strings.ReplaceAll(strings.Trim(fmt.Sprint(chosen), "[]"), " ", ","), func(n int) bool { return slices.Contains(chosen, n) }
	}
	rapid.Check(t, func(t *rapid.T) {
		minutes, onMinute := some(t, "minutes", 0, 1, 15, 29, 30, 45, 59)
		hours, onHour := some(t, "hours", 22, 23, 0, 1, 2, 3, 12)
		days, onDay := some(t, "days", 0, 1, 5, 6, 7)
		table, err := parseTimetable(minutes+" "+hours+" * * "+days, rapid.SampledFrom(zones).Draw(t, "zone"))
		if err != nil {
			t.Fatal(err)
		}
		matches := func(reading time.Time) bool {
			day := int(reading.Weekday())
			return onMinute(reading.Minute()) && onHour(reading.Hour()) && (onDay(day) || day == 0 && onDay(7))
		}
		read := func(at time.Time) time.Time {
			_, offset := at.In(table.zone).Zone()
			return at.Add(time.Duration(offset) * time.Second).UTC()
		}
		change := time.Date(rapid.IntRange(2010, 2060).Draw(t, "year"), time.Month(rapid.IntRange(1, 12).Draw(t, "month")), 1, 0, 0, 0, 0, table.zone)
		if _, end := change.ZoneBounds(); !end.IsZero() {
			change = end.Truncate(time.Minute)
		}

		from := change.Add(-30 * time.Hour)
		var ticks []time.Time
		for at, highest := from, read(from); len(ticks) == 0 || ticks[len(ticks)-1].Before(change.Add(30*time.Hour)); {
			at = at.Add(time.Minute)
			fires := hours == "*" && matches(read(at))
			for hours != "*" && highest.Before(read(at)) {
				highest = highest.Add(time.Minute)
				fires = fires || matches(highest)
			}
			if fires {
				ticks = append(ticks, at)
			}
		}
		for _, tick := range ticks {
			for _, now := range []time.Time{from, from.Add(tick.Sub(from) / 2), tick.Add(-20 * time.Minute), tick.Add(-time.Microsecond)} {
				if got := table.first(now); !now.Before(from) && !got.Equal(tick) {
					t.Fatalf("after %v comes %v, want %v", now.In(table.zone), got.In(table.zone), tick.In(table.zone))
				}
			}
			from = tick
		}
	})
}

func TestAnIntervalKeepsItsPhase(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		every := time.Duration(rapid.Int64Range(1000, 1e9).Draw(t, "milliseconds")) * time.Millisecond
		table, err := parseTimetable("@every "+every.String(), "UTC")
		if err != nil {
			t.Fatal(err)
		}
		tick := time.Unix(1_800_000_000, 123_000)
		now := tick.Add(time.Duration(rapid.Int64Range(0, 1e16).Draw(t, "late")))
		if next := table.next(tick, now); !next.After(now) || next.Sub(now) > every || next.Sub(tick)%every != 0 {
			t.Fatalf("after %v comes %v", now, next)
		}
	})
}
