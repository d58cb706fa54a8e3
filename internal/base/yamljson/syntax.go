package yamljson

import (
	"errors"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/sluice/sluice/internal/base/problem"
)

const quoteAdvice = `indent with spaces, and put in quotes any text that begins with a sign such as * or @, or has ": " in it`

// syntaxFault words an error of the parser for the file's author.
func syntaxFault(err error) error {
	failure, ok := errors.AsType[*yaml.LoadError](err)
	switch {
	case !ok:
		return problem.Unreadable.Errorf("invalid YAML: %v", err)
	case failure.Mark.Line == 0:
		return problem.Unreadable.Errorf("invalid YAML: %s; save it as UTF-8", failure.Message)
	}
	cause := failure.Message
	if strings.HasPrefix(cause, "unknown anchor") {
		cause = "this alias has no anchor" // The parser quotes it, and it may be a password that begins with *.
	}
	return faultAt(&yaml.Node{Line: failure.Mark.Line, Column: failure.Mark.Column}, "%s; %s", cause, quoteAdvice)
}
