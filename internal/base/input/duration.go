package input

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/base/problem"
)

// Day is 24 hours.
const Day = 24 * time.Hour

// longest is past every limit that a duration has, and far from overflow.
const longest = 100 * 365 * Day

const decimal = `(\d+(?:\.\d+)?)`

var (
	number = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][-+]?\d+)?$`)
	// withUnits has the sign, weeks, days, and the rest as time.ParseDuration reads it but for spaces.
	withUnits = regexp.MustCompile(`^(-?)(?:` + decimal + ` ?w ?)?(?:` + decimal + ` ?d ?)?((?:\d+(?:\.\d+)? ?(?:h|m|s|ms|us|µs|ns) ?)*)$`)
	// iso8601 has the sign, years, months, and then the parts of isoUnits.
	iso8601 = regexp.MustCompile(strings.ReplaceAll(`^(-?)P(?:#Y)?(?:#M)?(?:#W)?(?:#D)?(?:T(?:#H)?(?:#M)?(?:#S)?)?$`, "#", decimal))
	// stopwatch is how PostgreSQL, Python and .NET print a duration of less than a day.
	stopwatch = regexp.MustCompile(`^(-?)(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)$`)
)

var isoUnits = []string{"w", "d", "h", "m", "s"}

// ParseDuration reads "250ms", "1h30m", "7d", ISO 8601's "PT2M30S", "00:02:30" or a number of seconds.
func ParseDuration(text string) (time.Duration, error) {
	if len(text) > MaxScalar {
		return 0, overlong(text)
	}
	plain := strings.TrimSpace(text)
	if number.MatchString(plain) {
		return scale(plain, time.Second, text)
	}
	plain = stopwatch.ReplaceAllString(plain, "${1}${2}h${3}m${4}s")
	if iso := iso8601.FindStringSubmatch(strings.ReplaceAll(strings.ToUpper(plain), ",", ".")); iso != nil {
		if strings.Trim(iso[2]+iso[3], "0.") != "" {
			return 0, fmt.Errorf(`%s is ambiguous, since months and years differ in length; `+
				`write days, such as "P30D", or "PT5M" for minutes`, problem.Quote(text))
		}
		plain = iso[1]
		for i, count := range iso[4:] {
			if count != "" {
				plain += count + isoUnits[i]
			}
		}
	}
	match := withUnits.FindStringSubmatch(plain)
	if match == nil || match[2]+match[3]+match[4] == "" {
		return 0, fmt.Errorf(`%s is not a duration; write "5m" or 300 (the units are ms, s, m, h, d and w)`, problem.Quote(text))
	}
	weeks, err := scale("0"+match[2], 7*Day, text)
	if err != nil {
		return 0, err
	}
	days, err := scale("0"+match[3], Day, text)
	if err != nil {
		return 0, err
	}
	rest, err := time.ParseDuration("0s" + strings.ReplaceAll(match[4], " ", ""))
	if err != nil || rest > longest-weeks-days {
		return 0, tooLong(text)
	}
	if match[1] == "-" {
		return -weeks - days - rest, nil
	}
	return weeks + days + rest, nil
}

func scale(count string, unit time.Duration, text string) (time.Duration, error) {
	n, err := strconv.ParseFloat(count, 64)
	n *= float64(unit)
	if err != nil || math.Abs(n) > float64(longest) {
		return 0, tooLong(text)
	}
	return time.Duration(math.Round(n)), nil
}

func tooLong(text string) error {
	return fmt.Errorf("%s is more than 100 years; a number counts seconds", problem.Quote(text))
}

// Duration is a time.Duration that is written the way ParseDuration reads.
type Duration time.Duration

func (d Duration) String() string {
	if d != 0 && time.Duration(d)%Day == 0 {
		return fmt.Sprintf("%dd", time.Duration(d)/Day)
	}
	text := time.Duration(d).String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}
