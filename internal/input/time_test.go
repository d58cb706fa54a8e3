package input_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/input"
)

var durations = map[string]time.Duration{
	"250ms": 250 * time.Millisecond, "90s": 90 * time.Second, "1h30m": 90 * time.Minute, "7d": 7 * input.Day, "1.5d": 36 * time.Hour,
	"1d12h": 36 * time.Hour, "300": 5 * time.Minute, "0.1": 100 * time.Millisecond, "1e3": 1000 * time.Second, "0": 0, "-1d1s": -input.Day - time.Second,
}

var badDurations = map[string][]string{
	`is not a duration; write "5m" or 300`: {"", "-", "5 mins", "5M", "1w", "d", "1h1d", "PT5M", "00:05:00", "1,5s", " 5s", "NaN", "0x10", "５s"},
	"is more than 100 years":               {"1e999", "1896080400000", "36501d", "9999999999999h", "36500d1s"},
}

func TestDurationsAreReadWithUnitsOrAsSeconds(t *testing.T) {
	t.Parallel()
	for text, want := range durations {
		if got, err := input.ParseDuration(text); got != want || err != nil {
			t.Errorf("%q: got %v (%v), want %v", text, got, err, want)
		}
	}
	for want, texts := range badDurations {
		for _, text := range texts {
			if got, err := input.ParseDuration(text); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %v (%v), want an error that says it %s", text, got, err, want)
			}
		}
	}
}

// A duration that was read is written in a form that reads as the same.
func FuzzParseDuration(f *testing.F) {
	for text := range durations {
		f.Add(text)
	}
	f.Add("36500d1s")
	f.Fuzz(func(t *testing.T, text string) {
		d, err := input.ParseDuration(text)
		if err != nil {
			return
		}
		if d < 0 && text[0] != '-' {
			t.Fatalf("%q overflowed to %v", text, d)
		}
		written := input.Duration(d).String()
		if again, err := input.ParseDuration(written); again != d || err != nil {
			t.Fatalf("%q is %v, is written %q, and then reads as %v (%v)", text, d, written, again, err)
		}
	})
}

var nineUTC = []string{
	"2030-01-31T09:00:00Z", "2030-01-31t09:00:00z", "2030-01-31 09:00:00+00", "2030-01-31 11:00:00+02", "2030-01-31T14:45:00+05:45",
	"2030-01-31T04:00:00.000-0500", "2030-02-01T00:00:00+15:00",
}

func TestTimesNeedAnOffsetAndComeOutInUTC(t *testing.T) {
	t.Parallel()
	for _, text := range nineUTC {
		if got, err := input.ParseTime(text); got.Format(time.RFC3339Nano) != nineUTC[0] || err != nil {
			t.Errorf("%q: got %v (%v)", text, got, err)
		}
	}
	for want, texts := range map[string][]string{
		"is ambiguous without an offset; add Z": {"2030-01-31T09:00:00", "2030-01-31 09:00:00.5"},
		"is not a time; write it as":            {"", "2030-01-31", "01/02/2030", "2030-02-30T09:00:00Z", "2030-01-31T09:00Z", "2030-01-31 09:00:00 CST", "infinity"},
	} {
		for _, text := range texts {
			if got, err := input.ParseTime(text); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %v (%v), want an error that says it %s", text, got, err, want)
			}
		}
	}
}

// ParseTime agrees with the standard library on all of RFC 3339, and what it reads survives being written.
func FuzzParseTime(f *testing.F) {
	for _, text := range nineUTC {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := input.ParseTime(text)
		if want, strictErr := time.Parse(time.RFC3339, text); strictErr == nil && (err != nil || !got.Equal(want)) {
			t.Fatalf("%q: got %v (%v), want %v", text, got, err, want)
		}
		if err != nil || got.Year() < 0 || got.Year() > 9999 {
			return
		}
		if again, err := input.ParseTime(got.Format(time.RFC3339Nano)); err != nil || !again.Equal(got) || got.Location() != time.UTC {
			t.Fatalf("%q is %v, and then reads as %v (%v)", text, got, again, err)
		}
	})
}
