package input

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/base/problem"
)

// Size is a number of bytes.
type Size int64

// Units of Size.
const (
	KiB Size = 1 << (10 * (iota + 1))
	MiB
	GiB
)

var (
	sizePattern = regexp.MustCompile(`^(\d{1,15}(?:\.\d+)?) ?([a-z]*)$`)
	sizeUnits   = map[string]Size{
		"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9,
		"kib": KiB, "mib": MiB, "gib": GiB, "ki": KiB, "mi": MiB, "gi": GiB,
	}
)

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	match := sizePattern.FindStringSubmatch(strings.ToLower(strings.TrimSpace(string(text))))
	if match == nil || sizeUnits[match[2]] == 0 {
		return fmt.Errorf("%s is not a size; write 1MiB, 256KiB or a number of bytes", problem.Quote(string(text)))
	}
	count, err := strconv.ParseFloat(match[1], 64)
	*s = Size(min(math.Round(count*float64(sizeUnits[match[2]])), 1<<60))
	return err
}

// MarshalText implements encoding.TextMarshaler.
func (s Size) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

func (s Size) String() string {
	switch {
	case s >= GiB && s%GiB == 0:
		return fmt.Sprintf("%dGiB", s/GiB)
	case s >= MiB && s%MiB == 0:
		return fmt.Sprintf("%dMiB", s/MiB)
	case s >= KiB && s%KiB == 0:
		return fmt.Sprintf("%dKiB", s/KiB)
	}
	return fmt.Sprintf("%dB", int64(s))
}

// SizeBetween returns a size from low to high, given with a unit or as a number of bytes.
func (v Value) SizeBetween(low, high Size) (size Size, err error) {
	v.bare = v.bare || !v.IsText()
	text, err := v.TextUpTo(MaxScalar)
	if err != nil {
		return 0, err
	}
	if err := size.UnmarshalText([]byte(text)); err != nil {
		return 0, v.Errorf("%v", err)
	}
	if size < low || size > high {
		return 0, v.Errorf("%s is not between %s and %s", size, low, high)
	}
	return size, nil
}
