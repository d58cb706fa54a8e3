package catalog

import (
	"regexp"
	"strings"

	"github.com/sluice/sluice/internal/base/problem"
)

const (
	// AutoPrefix begins the names of automatic targets, and no others.
	AutoPrefix = "auto:"
	// MaxName is in bytes.
	MaxName = 255
)

var plainName = regexp.MustCompile(`^[a-z0-9._:-]+$`)

// ParseName checks the name of anything but an automatic target, and folds its case.
func ParseName(text string) (string, error) {
	name := Fold(text)
	switch {
	case len(name) > MaxName:
		return "", problem.Invalid.Errorf("name: is longer than %d characters", MaxName)
	case strings.HasPrefix(name, AutoPrefix):
		return "", problem.Invalid.Errorf("name: can't begin with auto:, which is kept for automatic targets")
	case !plainName.MatchString(name) || strings.Trim(name, ".") == "":
		return "", problem.Invalid.Errorf("name: %s must be made of a-z 0-9 . _ : - and not of dots alone", problem.Quote(text))
	}
	return name, nil
}

// Fold lowers the case of ASCII letters alone. strings.ToLower would also turn others into ASCII, such as the Kelvin sign.
func Fold(text string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, text)
}
