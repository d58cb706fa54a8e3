package input

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/sluice/sluice/internal/base/problem"
)

// Unknown returns the problem with a value whose name is none of these.
func Unknown(v Value, names []string) error {
	if len(names) == 0 {
		return v.Errorf("is unknown; this request takes no such options")
	}
	nearest := Nearest(v.Key, names)
	if distance(v.Key, nearest) <= max(2, len(nearest)/3) {
		return v.Errorf("is an unknown field; did you mean %q?", nearest)
	}
	// It is another word, not a slip of the hand, so the nearest name alone would mislead.
	return v.Errorf("is an unknown field; the nearest is %q, out of %s", nearest, strings.Join(names, ", "))
}

// CheckUnique refuses a name that is given twice.
func CheckUnique(values []Value) error {
	seen := map[string]bool{}
	for _, v := range values {
		if seen[v.Key] {
			return v.Errorf("is given twice")
		}
		seen[v.Key] = true
	}
	return nil
}

// Query returns the parameters of a query string, sorted by name.
func Query(raw string) ([]Value, error) {
	if raw == "" {
		return nil, nil
	}
	params, err := url.ParseQuery(raw)
	if err != nil {
		return nil, problem.Unreadable.Errorf("the query string can't be read: %v", err)
	}
	var values []Value
	for _, key := range slices.Sorted(maps.Keys(params)) {
		for _, text := range params[key] {
			values = append(values, Bare(key, text))
		}
	}
	return values, nil
}

// Nearest returns the name in known that name is most like, whatever their case.
func Nearest(name string, known []string) string {
	return slices.MinFunc(known, func(a, b string) int { return distance(name, a) - distance(name, b) })
}

func distance(name, known string) int {
	return levenshtein.ComputeDistance(strings.ToLower(name[:min(len(name), 64)]), strings.ToLower(known))
}
