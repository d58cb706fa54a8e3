package api

import (
	"strconv"

	"github.com/sluice/sluice/internal/base/input"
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

// pageFields returns the parameters that every list takes.
func pageFields[T any](limit func(*T) *int, readCursor func(*T, input.Value) error) wire.Fields[T] {
	return wire.Fields[T]{
		{Name: "limit", Is: wire.Between(1, largestPage).ByDefault(strconv.Itoa(defaultPage)),
			Read: wire.Into(func(v input.Value) (int, error) { return v.IntBetween(1, largestPage) }, limit)},
		{Name: "cursor", Is: wire.Text, Doc: "The next of the page before.", Read: readCursor},
	}
}

// pageOf takes an empty next for the last page.
func pageOf[T any](items []T, next string) list[T] {
	if next == "" {
		return list[T]{Items: items}
	}
	return list[T]{items, &next}
}
