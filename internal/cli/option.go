package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/base/input"
)

// option is a flag that takes a value. It refuses an empty value and a second one: to pass over either in silence
// could make a command act on other jobs than were meant.
type option[T any] struct {
	parse func(string) (T, error)
	text  string
	value T
	given bool
}

func newOption[T any](cmd *cobra.Command, name, shorthand, usage string, parse func(string) (T, error)) *option[T] {
	o := &option[T]{parse: parse}
	cmd.Flags().VarP(o, name, shorthand, usage)
	return o
}

func (o *option[T]) Set(text string) (err error) {
	switch {
	case o.given && text == o.text: // To complete a command line, cobra reads its flags twice.
		return nil
	case o.given:
		return errors.New("it takes one value, and is given twice")
	case text == "":
		return errors.New("it is empty")
	}
	o.value, err = o.parse(text)
	o.text, o.given = text, true
	return err
}

func (o *option[T]) String() string { return o.text }

func (o *option[T]) Type() string { return "value" }

func parsePath(text string) (string, error) { return text, nil }

func parseText(text string) (string, error) {
	if !utf8.ValidString(text) {
		return "", errors.New("it is not UTF-8")
	}
	return text, nil
}

func parseOneOf(choices ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		if !slices.Contains(choices, strings.ToLower(text)) {
			return "", fmt.Errorf("it is not one of %s", strings.Join(choices, ", "))
		}
		return strings.ToLower(text), nil
	}
}

func parseBetween(low, high int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		switch {
		case err != nil && !errors.Is(err, strconv.ErrRange):
			return 0, errors.New("it is not a whole number")
		case n < low:
			return 0, fmt.Errorf("it is less than %d", low)
		case n > high:
			return 0, fmt.Errorf("it is more than %d", high)
		}
		return n, nil
	}
}

func parseTimeout(text string) (time.Duration, error) {
	d, err := input.ParseDuration(text)
	if d < 0 {
		return 0, errors.New("it is negative")
	}
	return d, err
}
