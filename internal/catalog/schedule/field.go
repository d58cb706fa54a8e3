package schedule

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// field is one of the five places of a cron expression. It reads what people write there, and writes that as the library takes it.
// The library alone would take "*-5" for "*" and "," for a field that nothing matches, and its errors don't name the field.
type field struct {
	name      string
	low, high int
	// period is after how many values the field starts again.
	period int
	// words are the names of its values, from low on.
	words []string
	// special matches the forms that only a field of days has, such as L.
	special *regexp.Regexp
}

// The places of the fields that have rules of their own.
const hour, dayOfMonth, dayOfWeek = 1, 2, 4

var (
	cronFields = [...]field{
		{name: "minute", high: 59, period: 60},
		{name: "hour", high: 23, period: 24},
		{name: "day of the month", low: 1, high: 31, period: 31, special: regexp.MustCompile(`^(?:lw?|l-\d+|\d+w)$`)},
		{name: "month", low: 1, high: 12, period: 12,
			words: strings.Fields("january february march april may june july august september october november december")},
		{name: "day of the week", high: 7, period: 7, special: regexp.MustCompile(`^(\d+|[a-z]{3,9}?)(?:#([1-5])|#?l)$`),
			words: strings.Fields("sunday monday tuesday wednesday thursday friday saturday")},
	}

	item = regexp.MustCompile(`^(?:[*?]|(\d+|[a-z]{3,9})(?:-(\d+|[a-z]{3,9}))?)(?:/(\d+))?$`)
)

func (f field) ofDays() bool { return f.special != nil }

func (f field) ofWeekdays() bool { return f.period == 7 }

func (f field) read(text string) (_ string, err error) {
	parts := strings.Split(strings.ToLower(text), ",")
	if f.ofDays() && len(parts) > 1 && strings.ContainsAny(text, "*?") {
		// Other crons disagree on whether such a field counts as a wildcard.
		return "", errors.New("a list of days can't have a *; write a range")
	}
	for i, part := range parts {
		if parts[i], err = f.readPart(part); err != nil {
			return "", err
		}
	}
	return strings.Join(parts, ","), nil
}

func (f field) readPart(part string) (string, error) {
	if f.ofDays() && f.special.MatchString(part) {
		if !f.ofWeekdays() {
			return part, nil
		}
		match := f.special.FindStringSubmatch(part)
		day, err := f.value(match[1])
		return fmt.Sprintf("%d#%s", day, cmp.Or(match[2], "L")), err
	}
	match := item.FindStringSubmatch(part)
	if match == nil {
		return "", errors.New("write *, a value, a range such as 1-5, a step such as */2, or a list of those with commas")
	}
	from, to, step := match[1], match[2], match[3]
	if from == "" && step == "" {
		return "*", nil
	}
	first, err := f.value(cmp.Or(from, strconv.Itoa(f.low)))
	if err != nil || to == "" && step == "" {
		return strconv.Itoa(first), err
	}
	last, err := f.value(cmp.Or(to, strconv.Itoa(f.high)))
	if err != nil || step == "" {
		return fmt.Sprintf("%d-%d", first, last), err
	}
	return f.stepped(first, last, step)
}

// stepped lists the values from first to last that a step lands on. A step past last leaves only first, as in cron.
func (f field) stepped(first, last int, text string) (string, error) {
	step, err := strconv.Atoi(text)
	switch {
	case step == 0:
		return "", errors.New("a step is at least 1")
	case err != nil || step > f.period:
		// cron would run */90 every hour, which is never what its writer meant.
		return "", fmt.Errorf(`a step can't be over %d, since the field then starts again; `+
			`for a longer interval, write such as "@every 90m"`, f.period)
	case first > last && f.ofWeekdays():
		// Crons differ on whether Sunday then counts twice, as 7 and as 0.
		return "", errors.New("a range with a step can't wrap around the week; list the days, or end it at 7")
	case first > last:
		last += f.period
	}
	var values []string
	for n := first; n <= last; n += step {
		if n > f.high {
			values = append(values, strconv.Itoa(n-f.period))
		} else {
			values = append(values, strconv.Itoa(n))
		}
	}
	return strings.Join(values, ","), nil
}

// value reads a number, or a name that may be cut as short as three letters.
func (f field) value(text string) (int, error) {
	if n, err := strconv.Atoi(text); err == nil && f.low <= n && n <= f.high {
		return n, nil
	}
	if at := slices.IndexFunc(f.words, func(word string) bool { return strings.HasPrefix(word, text) }); at >= 0 {
		return f.low + at, nil
	}
	if f.words != nil {
		return 0, fmt.Errorf("its values are %d to %d, or %.3s to %.3s", f.low, f.high, f.words[0], f.words[len(f.words)-1])
	}
	return 0, fmt.Errorf("its values are %d to %d", f.low, f.high)
}
