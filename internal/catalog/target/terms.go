package target

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
)

// Terms are what a caller assumes of the target, schedule or budget that it changes. The zero value assumes nothing.
type Terms struct {
	// Spelling is the name as the caller wrote it. It matters only where the thing is put whole.
	Spelling string
	// IfMatch and IfNoneMatch are as in HTTP: "*", or a list of versions, which may have an ETag's quotes.
	IfMatch, IfNoneMatch string
}

// Check fails with a Stale problem unless the terms allow a change to the thing at this version, which is empty if there is no such thing.
func (t Terms) Check(kind, name, version string) error {
	switch {
	case t.IfMatch != "" && version == "":
		return problem.Stale.Errorf("there is no %s %s to match, so nothing was changed", kind, problem.Quote(name))
	case t.IfMatch != "" && !matches(t.IfMatch, version):
		return problem.Stale.Errorf("%s %s has changed since it was read, so nothing was changed; read it again", kind, problem.Quote(name))
	case version != "" && matches(t.IfNoneMatch, version):
		return problem.Stale.Errorf("there is already a %s %s, so nothing was changed", kind, problem.Quote(name))
	}
	return nil
}

// matches takes a weak tag for a strong one, since a proxy that compresses answers weakens their tags.
func matches(tags, version string) bool {
	return slices.ContainsFunc(strings.Split(tags, ","), func(tag string) bool {
		tag = strings.Trim(strings.TrimPrefix(strings.TrimSpace(tag), "W/"), `"`)
		return tag == "*" || tag == version
	})
}

// Spell returns the spelling to store for a thing that is put with these fields. Names that differ only in case are
// likely two of the caller's ids, so it refuses another spelling than the stored one.
//
// stored is empty for a new thing, and for one that was stored without its spelling. Either takes the caller's.
func (t Terms) Spell(kind, stored string, isNew bool, fields []input.Value) (string, error) {
	name := lowerASCII(t.Spelling)
	switch {
	case name == "", IsAuto(name): // A host's name has no case.
		return stored, nil
	case stored == "" && !isNew && name == t.Spelling && slices.ContainsFunc(fields, onlyInAnswers):
		// An answer is being sent back under the name that it showed, which says nothing of how the thing was made.
		return "", nil
	case name == t.Spelling && statesSpelling(fields, stored):
		// The same, but the answer shows which thing the caller has read.
		return stored, nil
	case stored != "" && stored != t.Spelling:
		return "", problem.Conflict.Errorf("name: %s is taken by the %s %s, since names ignore case; write that spelling to replace it, or choose another name",
			problem.Quote(t.Spelling), kind, problem.Quote(stored))
	}
	return t.Spelling, nil
}

func statesSpelling(fields []input.Value, spelling string) bool {
	return slices.ContainsFunc(fields, func(field input.Value) bool {
		if field.Key != "spelling" {
			return false
		}
		text, err := field.Text()
		return err == nil && text != "" && text == spelling
	})
}

func onlyInAnswers(field input.Value) bool {
	return field.Key == "status" || field.Key == "next_run_at"
}
