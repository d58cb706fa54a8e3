package console

import (
	"net/url"
	"regexp"
	"strings"
)

// kind is how a field is drawn, and how its text is written as JSON. With the zero value it is a string.
type kind int

const (
	// count is a whole number, or a word such as "unlimited".
	count kind = iota + 1
	// counts is a list of whole numbers, or "none".
	counts
	// words is a list of names.
	words
	duration
	// patience is a duration, or "never".
	patience
	flag
	// targetName is the name of another target.
	targetName
	// pemText is the text of a PEM file.
	pemText
)

// field is one control of a form. Path is the API's name for its value, with which the API's errors begin.
type field struct {
	Path, Label, Hint string
	// Default is the value that an empty field has, or several words that describe it. Example is for a field that has none.
	Default, Example string
	// Options, if there are any, are all that may be chosen.
	Options []string
	// Long fields have a line to themselves, and Lead ones begin a line.
	Long, Lead bool
	kind       kind

	// Value is what the field holds. Was is what was stored when the form was last drawn.
	Value, Was string
	// Fault says what is wrong with Value, and Note what else the user should know before they send the form again.
	Fault, Note string
}

// Flag reports whether the field is a check box.
func (f field) Flag() bool { return f.kind == flag }

// PEM reports whether the field takes a file's text.
func (f field) PEM() bool { return f.kind == pemText }

// Target reports whether the field names a target.
func (f field) Target() bool { return f.kind == targetName }

type fieldset struct {
	Legend string
	Fields []*field
}

// form is the fields of a page, in their order.
type form []fieldset

func (f form) fields() (all []*field) {
	for _, set := range f {
		all = append(all, set.Fields...)
	}
	return all
}

// field returns the one with this path, or nil.
func (f form) field(path string) *field {
	for _, one := range f.fields() {
		if one.Path == path {
			return one
		}
	}
	return nil
}

// fill puts what a browser sent in the fields.
func (f form) fill(values url.Values) form {
	for _, one := range f.fields() {
		one.Value, one.Was = values.Get(one.Path), values.Get("was."+one.Path)
	}
	return f
}

// faults counts the fields that have one.
func (f form) faults() (n int) {
	for _, one := range f.fields() {
		if one.Fault != "" {
			n++
		}
	}
	return n
}

// splitFault returns the path with which an error of the API begins, and the rest of its text.
func splitFault(err error) (path, text string) {
	paths, text, _ := strings.Cut(err.Error(), ": ")
	path, _, _ = strings.Cut(paths, ", ")
	return path, text
}

// apiName matches a name of the API's that is not also an everyday word. It matches quotations too, so that users' own text is passed over.
var apiName = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\b(?:[a-z]+(?:_[a-z]+)+|since|until)\b`)

// reword puts the fields' labels in place of the API's names for them.
func (f form) reword(text string) string {
	return apiName.ReplaceAllStringFunc(text, func(name string) string {
		for _, one := range f.fields() {
			if strings.HasSuffix("."+one.Path, "."+name) {
				return "“" + one.Label + "”"
			}
		}
		return name
	})
}
