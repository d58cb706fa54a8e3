package db

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// parameter matches @name. It matches comments and strings too, so that an @ inside one is left alone.
var parameter = regexp.MustCompile(`--.*|'[^']*'|@\w+`)

// Query is a statement with named parameters: @first_due stands for the field FirstDue of the struct Args.
// Unlike with pgx.NamedArgs, the names are resolved once and not at each call.
type Query[Args any] struct {
	sql    string
	fields [][]int
}

// NewQuery numbers the parameters in text. It panics on one that is not an exported field of Args.
func NewQuery[Args any](text string) (q Query[Args]) {
	var names []string
	q.sql = parameter.ReplaceAllStringFunc(text, func(name string) string {
		if name[0] != '@' {
			return name
		}
		if !slices.Contains(names, name) {
			args, wanted := reflect.TypeFor[Args](), strings.ReplaceAll(name[1:], "_", "")
			field, found := args.FieldByNameFunc(func(field string) bool { return strings.EqualFold(field, wanted) })
			if !found || !field.IsExported() {
				panic(fmt.Sprintf("%s has no exported field for the parameter %s", args, name))
			}
			names, q.fields = append(names, name), append(q.fields, field.Index)
		}
		return "$" + strconv.Itoa(slices.Index(names, name)+1)
	})
	return q
}

// batch is a [Tx], or a pgx.Batch inside [Interact].
type batch interface {
	Queue(sql string, arguments ...any) *pgx.QueuedQuery
}

// Queue adds the statement to tx.
func (q Query[Args]) Queue(tx batch, args *Args) *pgx.QueuedQuery {
	values := make([]any, len(q.fields))
	for i, field := range q.fields {
		values[i] = reflect.ValueOf(args).Elem().FieldByIndex(field).Interface()
	}
	return tx.Queue(q.sql, values...)
}

// InUTC converts those of the times that are not nil, which pgx gives in the process's zone.
func InUTC(times ...*time.Time) {
	for _, t := range times {
		if t != nil {
			*t = t.UTC()
		}
	}
}
