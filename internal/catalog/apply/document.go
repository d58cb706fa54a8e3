package apply

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
)

// Document is what is wanted. Its settings are checked as it is applied, since some depend on what is stored.
type Document struct {
	// owner is empty unless the document states one.
	owner string
	// sections has those that were given, even if they are empty.
	sections map[string][]entry
}

// entry is one thing in a section.
type entry struct {
	name, spelling, path string
	fields               []input.Value
}

var yamlStart = regexp.MustCompile(`^\x{feff}?(\s*#.*\n)*\s*(---|[\w$]+:)`)

// Parse reads a document in JSON, which goes on referring to text.
func Parse(text []byte) (*Document, error) {
	members, blank, err := input.Object(text)
	if problem.KindOf(err) == problem.Unreadable && yamlStart.Match(text) {
		return nil, problem.Unreadable.Errorf("the document is YAML, and this route reads JSON; send it with `sluice apply`")
	}
	if err != nil {
		return nil, err
	}
	if blank {
		return nil, problem.Unreadable.Errorf(`the document is empty; write {"targets": {...}, "schedules": {...}}`)
	}
	sections := input.Fields[Document]{
		"owner": func(d *Document, v input.Value) (err error) {
			if !v.Null() {
				d.owner, err = ReadOwner(v)
			}
			return err
		},
		// This is for editors.
		"$schema": func(*Document, input.Value) error { return nil },
	}
	for _, k := range kinds {
		sections[k.section] = k.readSection
	}
	d := &Document{sections: map[string][]entry{}}
	if err := sections.Read(d, members); err != nil {
		return nil, err
	}
	return d, nil
}

func (k kind) readSection(d *Document, section input.Value) error {
	if section.Null() {
		return nil
	}
	values, err := section.Entries(k.most)
	if err != nil {
		return err
	}
	entries, written := make([]entry, len(values)), map[string]string{}
	for i, v := range values {
		name, err := k.parseName(v.Key)
		if err != nil {
			return v.Errorf("%v", err)
		}
		if first, taken := written[name]; taken {
			return v.Errorf("is the same name as %s, since names ignore case", problem.Quote(first))
		}
		written[name] = v.Key
		if k.largest > 0 && len(v.Raw()) > k.largest {
			return problem.TooLarge.Errorf("%s: is over the limit of %d KiB", v.Path(), k.largest>>10)
		}
		fields, err := v.Members()
		if err != nil {
			return err
		}
		entries[i] = entry{name, v.Key, v.Path(), fields}
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.name, b.name) })
	d.sections[k.section] = entries
	return nil
}

// place has a problem with one of e's fields begin with e's path. Those that come from a Value already do.
func (e entry) place(err error) error {
	kind := problem.KindOf(err)
	if kind == 0 || strings.HasPrefix(err.Error(), e.path) {
		return err
	}
	return kind.Errorf("%s.%v", e.path, err)
}

// names is never nil, which SQL would take for null.
func names(entries []entry) []string {
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.name
	}
	return names
}

func has(sorted []string, name string) bool {
	_, found := slices.BinarySearch(sorted, name)
	return found
}
