package api

import (
	"encoding/base64"
	"strconv"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/wire"
)

const defaultPage, largestPage = 100, 1000

// maxCursor is in bytes, and has room for the longest name.
const maxCursor = 512

// list is one page of an answer. Next is the cursor of the following one, if there may be more.
type list[T any] struct {
	Items []T     `json:"items"`
	Next  *string `json:"next"`
}

// byName makes a page of things that are in the order of their names, of which up to limit+1 were read.
func byName[T, V any](things []T, limit int, show func(T) (name string, view V)) list[V] {
	page := list[V]{Items: []V{}}
	for i, thing := range things[:min(limit, len(things))] {
		name, view := show(thing)
		if page.Items = append(page.Items, view); i == limit-1 && len(things) > limit {
			page.Next = new(base64.RawURLEncoding.EncodeToString([]byte(name)))
		}
	}
	return page
}

// pageFields returns the parameters that every list takes.
func pageFields[T any](limit func(*T) *int, readCursor func(*T, input.Value) error) wire.Fields[T] {
	return wire.Fields[T]{
		{Name: "limit", Is: wire.Between(1, largestPage).ByDefault(strconv.Itoa(defaultPage)),
			Read: func(into *T, v input.Value) error { return readLimit(limit(into), v) }},
		{Name: "cursor", Is: wire.Text, Doc: "The next of the page before.", Read: readCursor},
	}
}

func readLimit(into *int, v input.Value) (err error) {
	*into, err = v.IntBetween(1, largestPage)
	return err
}

// page asks for things by name. state is for targets alone.
type page struct {
	limit        int
	after, state string
}

var namePageFields = input.Fields[page]{
	"limit": func(p *page, v input.Value) error { return readLimit(&p.limit, v) },
	"cursor": func(p *page, v input.Value) error {
		text, err := v.TextUpTo(maxCursor)
		if err != nil {
			return err
		}
		name, err := base64.RawURLEncoding.DecodeString(text)
		if err == nil && len(name) > 0 {
			p.after, err = target.ParseName(string(name))
		}
		if err != nil {
			return v.Errorf(`is not the "next" of an earlier answer`)
		}
		return nil
	},
}
