package apply

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/catalog/kinds"
	"github.com/sluice/sluice/internal/wire"
)

// Document is what is wanted. Its settings are checked as it is applied, since some depend on what is stored.
type Document struct {
	// owner is empty unless the document states one.
	owner string
	// sections has those that were given, even if they are empty.
	sections map[*catalog.Kind][]catalog.Put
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
	d := &Document{sections: map[*catalog.Kind][]catalog.Put{}}
	if err := documentFields.Read(d, members); err != nil {
		return nil, err
	}
	return d, nil
}

// Schema describes a document.
var Schema = documentFields.Object().About("A section drops what the owner has and it lacks. An absent section changes nothing.").
	Named("Document")

var documentFields = wire.Ignored[Document]().With(sectionFields()...).With(wire.Field[Document]{
	Name: "owner", Is: wire.Text, Doc: "Whose document this is. Without one, it drops nothing unless prune is set.",
	Read: wire.Into(ReadOwner, func(d *Document) *string { return &d.owner }),
}).SkipNulls()

func sectionFields() (fields wire.Fields[Document]) {
	for _, k := range kinds.All {
		fields = append(fields, wire.Field[Document]{
			Name: k.Plural(), Is: wire.MapOf(k.Settings).UpTo(k.Most), Doc: "By name.",
			Read: func(d *Document, section input.Value) error { return d.readSection(k, section) },
		})
	}
	return fields
}

func (d *Document) readSection(k *catalog.Kind, section input.Value) error {
	values, err := section.Entries(k.Most)
	if err != nil {
		return err
	}
	entries, written := make([]catalog.Put, len(values)), map[string]string{}
	for i, v := range values {
		name, err := k.ParseName(v.Key)
		if err != nil {
			return v.Errorf("%v", err)
		}
		if first, taken := written[name]; taken {
			return v.Errorf("is the same name as %s, since names ignore case", problem.Quote(first))
		}
		written[name] = v.Key
		if len(v.Raw()) > k.Largest {
			return problem.TooLarge.Errorf("%s: is over the limit of %s", v.Path(), k.LargestText())
		}
		fields, err := v.Members()
		if err != nil {
			return err
		}
		entries[i] = catalog.Put{Request: catalog.Request{Name: name, Spelling: v.Key, Fields: fields}, Path: v.Path()}
	}
	slices.SortFunc(entries, func(a, b catalog.Put) int { return cmp.Compare(a.Name, b.Name) })
	d.sections[k] = entries
	return nil
}

// names is never nil, which SQL would take for null.
func names(entries []catalog.Put) []string {
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name
	}
	return names
}
