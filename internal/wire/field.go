// Package wire has the types by which the API describes itself: tables of fields, the schemas of values, and routes.
//
// A field is declared once, in a [Fields] table beside the code that uses it. JSON bodies and query strings are read
// by that table, and the command line's flags and openapi.json are made from it.
package wire

import (
	"slices"

	"github.com/sluice/sluice/internal/base/input"
)

// Field is one thing that a request may say about a T.
type Field[T any] struct {
	Name string
	// Is and Doc describe the value in OpenAPI. They check nothing: Read does.
	Is  Schema
	Doc string
	// Required is for OpenAPI too. Every other field may be left out, or be null.
	Required bool
	// Flag is the help of the field's flag, with the value's name in backquotes. A field without it has no flag.
	Flag string
	Read func(into *T, v input.Value) error
}

// Fields is all that a request may say about a T.
type Fields[T any] []Field[T]

// Read stores values in into. It refuses a name that is unknown or given twice.
func (fields Fields[T]) Read(into *T, values []input.Value) error {
	for _, v := range values {
		field := fields.Find(v.Key)
		if field == nil {
			return input.Unknown(v, fields.Names())
		}
		if err := field.Read(into, v); err != nil {
			return err
		}
	}
	return input.CheckUnique(values)
}

// Find returns the field of this name, or nil.
func (fields Fields[T]) Find(name string) *Field[T] {
	for i := range fields {
		if fields[i].Name == name {
			return &fields[i]
		}
	}
	return nil
}

// Names returns the names, sorted.
func (fields Fields[T]) Names() (names []string) {
	for _, f := range fields {
		names = append(names, f.Name)
	}
	slices.Sort(names)
	return names
}

// With returns a table that has more fields.
func (fields Fields[T]) With(more ...Field[T]) Fields[T] { return slices.Concat(fields, more) }

// SkipNulls returns a table whose fields do nothing with a null, which so leaves them at their defaults.
func (fields Fields[T]) SkipNulls() Fields[T] {
	skipping := slices.Clone(fields)
	for i, f := range fields {
		skipping[i].Read = func(into *T, v input.Value) error {
			if v.Null() {
				return nil
			}
			return f.Read(into, v)
		}
	}
	return skipping
}

// Within returns the fields of a part as fields of the whole that holds it.
func Within[Whole, Part any](fields Fields[Part], part func(*Whole) *Part) (lifted Fields[Whole]) {
	for _, f := range fields {
		read := func(into *Whole, v input.Value) error { return f.Read(part(into), v) }
		lifted = append(lifted, Field[Whole]{f.Name, f.Is, f.Doc, f.Required, f.Flag, read})
	}
	return lifted
}

// Into returns the Read of a field that parse reads, and that is kept at place.
func Into[T, V any](parse func(input.Value) (V, error), place func(*T) *V) func(*T, input.Value) error {
	return func(into *T, v input.Value) (err error) {
		*place(into), err = parse(v)
		return err
	}
}

// Ignored returns the fields that a thing's settings accept and ignore: $schema, and the named parts of its answer.
func Ignored[T any](names ...string) Fields[T] {
	ignore := func(*T, input.Value) error { return nil }
	fields := Fields[T]{{Name: "$schema", Is: Text, Doc: "For editors.", Read: ignore}}
	for _, name := range names {
		fields = append(fields, Field[T]{Name: name, Is: Anything, Doc: "Ignored, so that an answer can be sent back.", Read: ignore})
	}
	return fields
}

// Object describes the fields as the members of a JSON object.
func (fields Fields[T]) Object() Schema {
	object := Schema{Type: []string{"object"}, Closed: true}
	for _, f := range fields {
		value := f.Is
		value.Default = nil // Generated clients make a member that has a default required.
		if !f.Required {
			value = value.OrNull()
		}
		object.Properties = append(object.Properties, Property{f.Name, value.About(f.Doc), f.Required})
	}
	return object
}

// Params describes the fields as the parameters of a query string.
func (fields Fields[T]) Params() (params []Property) {
	for _, f := range fields {
		value := f.Is
		// A query has only text, so it has one way to write a value that JSON may write in several.
		if len(value.Type) != 1 {
			value = Text.About(value.Doc)
		}
		params = append(params, Property{Name: f.Name, Is: value.About(f.Doc)})
	}
	return params
}
