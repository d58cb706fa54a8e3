package wire

import (
	"bytes"
	"encoding"
	"encoding/json"
	"reflect"
	"strings"
	"time"
)

// Of describes what encoding/json makes of a T. A member is required unless it has omitempty or omitzero,
// and a required pointer may be null. A struct's fields may have these tags too:
//
//	doc:"In lower case."   describes the member
//	enum:"warn,enforce"    lists its values
//	pattern:"^whsec_"      is a regular expression that it matches
//	ref:"JobState"         says that it, or each of its items, is of the schema with that name
//
// A type with its own MarshalJSON must have the method Schema() Schema.
func Of[T any]() Schema { return describe(reflect.TypeFor[T](), "") }

func describe(t reflect.Type, tag reflect.StructTag) Schema {
	switch {
	case t.Kind() == reflect.Pointer:
		return describe(t.Elem(), tag)
	case t.Kind() == reflect.Slice && t.Elem().Kind() != reflect.Uint8:
		return ArrayOf(describe(t.Elem(), tag))
	case tag.Get("ref") != "":
		return Schema{Ref: tag.Get("ref")}
	case tag.Get("enum") != "":
		return Enum(strings.Split(tag.Get("enum"), ",")...)
	}
	switch value := reflect.Zero(t).Interface().(type) {
	case interface{ Schema() Schema }:
		return value.Schema()
	case time.Time:
		return Schema{Type: Text.Type, Format: "date-time"}
	case encoding.TextMarshaler, []byte:
		return Text
	}
	switch t.Kind() {
	case reflect.String:
		return Schema{Type: Text.Type, Pattern: tag.Get("pattern")}
	case reflect.Bool:
		return Bool
	case reflect.Int, reflect.Int16, reflect.Int32, reflect.Int64:
		return Integer
	case reflect.Float64:
		return Schema{Type: []string{"number"}}
	case reflect.Map:
		return MapOf(describe(t.Elem(), ""))
	case reflect.Struct:
		return Schema{Type: []string{"object"}, Properties: members(t)}
	default:
		return Anything
	}
}

func members(t reflect.Type) (properties []Property) {
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous && name == "" {
			properties = append(properties, describe(field.Type, "").Properties...)
			continue
		}
		if !field.IsExported() || name == "-" {
			continue
		}
		value, required := describe(field.Type, field.Tag), !strings.Contains(options, "omit")
		if required && field.Type.Kind() == reflect.Pointer {
			value = value.OrNull()
		}
		properties = append(properties, Property{name, value.About(field.Tag.Get("doc")), required})
	}
	return properties
}

// Page describes one page of a list.
func Page(item Schema) Schema {
	next := Text.OrNull().About("The cursor of the next page, or null on the last.")
	return Schema{Type: []string{"object"}, Properties: []Property{{"items", ArrayOf(item), true}, {"next", next, true}}}
}

// Marshal returns the JSON of an answer. It writes &, < and > as they are, so that a URL can be copied.
func Marshal[T any](answer T) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(answer)
	return bytes.TrimSpace(text.Bytes()), err
}
