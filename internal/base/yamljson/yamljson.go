// Package yamljson turns a YAML file of settings into the JSON that the API reads.
//
// It goes by YAML 1.2, in which no, 12:30 and 2030-01-31 are text. It works on the parser's nodes and not on
// decoded values, so members keep their order and numbers their digits. What parsers disagree on is refused.
// Its errors quote no value, which may be a secret.
package yamljson

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice/sluice/internal/base/problem"
)

const (
	// largest is the limit of a document. It bounds both the YAML and its JSON, which aliases can multiply.
	largest = 8 << 20
	// mostMerged is as many members as a document of that size can be expected to have.
	mostMerged = largest / 16
)

// Convert returns content as JSON. If it is JSON, or is meant to be by its file's name or its first character,
// it comes back as it is, so that a body keeps its spacing and a slip gets an error about JSON. name may be empty.
func Convert(name string, content []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil || isJSON(name, bytes.TrimSpace(text)) {
		return content, nil //nolint:nilerr // The API names the fault.
	}
	if len(text) > largest {
		return nil, problem.TooLarge.Errorf("the YAML is over the limit of 8 MiB")
	}
	root, err := onlyDocument(content)
	if err != nil || root == nil {
		return nil, err
	}
	c := converter{open: map[*yaml.Node]bool{}}
	if err := c.value(root); err != nil {
		return nil, err
	}
	return c.json, nil
}

func isJSON(name string, text []byte) bool {
	switch strings.ToLower(filepath.Ext(name)) {
	case ".json":
		return true
	case ".yaml", ".yml":
		return jsontext.Value(text).IsValid()
	}
	return bytes.HasPrefix(text, []byte("{")) || bytes.HasPrefix(text, []byte("["))
}

// onlyDocument returns the one document that is not empty, or nil.
func onlyDocument(content []byte) (root *yaml.Node, err error) {
	loader, err := yaml.NewLoader(bytes.NewReader(content))
	for err == nil {
		var document yaml.Node
		err = loader.Load(&document)
		if err != nil || document.Content[0].ShortTag() == "!!null" {
			continue
		}
		if root != nil {
			return nil, faultAt(document.Content[0], "a second document begins; join the two, or give each a file of its own")
		}
		root = document.Content[0]
	}
	if errors.Is(err, io.EOF) {
		return root, nil
	}
	return nil, syntaxFault(err)
}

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

func faultAt(n *yaml.Node, format string, args ...any) error {
	return problem.Unreadable.Errorf("invalid YAML at line %d, column %d: %s", n.Line, n.Column, fmt.Sprintf(format, args...))
}

type converter struct {
	json []byte
	// open has the anchored nodes that are being expanded.
	open map[*yaml.Node]bool
	// merged counts the steps of merging that wrote nothing.
	merged int
}

// follow calls visit with n, or with the node that n is an alias of.
func (c *converter) follow(n *yaml.Node, visit func(*yaml.Node) error) error {
	if len(c.json) > largest || c.merged > mostMerged {
		return problem.TooLarge.Errorf("the YAML is over the limit of 8 MiB once its aliases are written out")
	}
	if n.Kind != yaml.AliasNode {
		return visit(n)
	}
	if c.open[n.Alias] {
		return faultAt(n, "this alias is inside its own anchor")
	}
	c.open[n.Alias] = true
	defer delete(c.open, n.Alias)
	return visit(n.Alias)
}

var knownTags = []string{"!!map", "!!seq", "!!str", "!!timestamp", "!!merge", "!!null", "!!bool", "!!int", "!!float"}

func (c *converter) value(n *yaml.Node) error {
	return c.follow(n, func(n *yaml.Node) error {
		switch {
		case !slices.Contains(knownTags, n.ShortTag()):
			return faultAt(n, "Sluice reads no tags; put text that begins with ! in quotes")
		case n.Kind == yaml.MappingNode:
			return c.object(n)
		case n.Kind == yaml.SequenceNode:
			return c.array(n)
		}
		return c.scalar(n)
	})
}

func (c *converter) scalar(n *yaml.Node) (err error) {
	switch n.ShortTag() {
	case "!!null":
		c.json = append(c.json, "null"...)
	case "!!bool":
		c.json = fmt.Append(c.json, strings.EqualFold(n.Value, "true"))
	case "!!int", "!!float":
		if number := jsontext.Value(n.Value); number.Kind() != '0' || !number.IsValid() {
			return faultAt(n, "a value such as 010, 0x1F or +47 may be a number or text; write a plain decimal number, or put it in quotes")
		}
		c.json = append(c.json, n.Value...)
	default:
		c.json, err = jsontext.AppendQuote(c.json, n.Value)
	}
	return err
}

func (c *converter) array(n *yaml.Node) error {
	c.json = append(c.json, '[')
	for i, item := range n.Content {
		if i > 0 {
			c.json = append(c.json, ',')
		}
		if err := c.value(item); err != nil {
			return err
		}
	}
	c.json = append(c.json, ']')
	return nil
}

func (c *converter) object(n *yaml.Node) error {
	c.json = append(c.json, '{')
	if err := c.members(n, map[string]bool{}); err != nil {
		return err
	}
	c.json = append(c.json, '}')
	return nil
}

// members writes those of a mapping that are not written yet: its own first, since they win, and then those that << brings in.
func (c *converter) members(n *yaml.Node, written map[string]bool) (err error) {
	if n.Kind != yaml.MappingNode {
		return faultAt(n, "<< takes a mapping, or a list of them")
	}
	var sources []*yaml.Node
	lines := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := pair[0], pair[1]
		if key.Kind != yaml.ScalarNode {
			return faultAt(key, "a key must be text; put a value that begins with { or [ in quotes")
		}
		if line, twice := lines[key.Value]; twice {
			return faultAt(key, "%s is given twice, first at line %d", problem.Quote(key.Value), line)
		}
		lines[key.Value] = key.Line
		switch isMerge := key.ShortTag() == "!!merge"; {
		case isMerge && value.Kind == yaml.SequenceNode:
			sources = value.Content
		case isMerge:
			sources = pair[1:]
		case written[key.Value]:
			c.merged++
		default:
			if len(written) > 0 {
				c.json = append(c.json, ',')
			}
			written[key.Value] = true
			if c.json, err = jsontext.AppendQuote(c.json, key.Value); err != nil {
				return err
			}
			c.json = append(c.json, ':')
			if err := c.value(value); err != nil {
				return err
			}
		}
	}
	for _, source := range sources {
		c.merged++
		if err := c.follow(source, func(n *yaml.Node) error { return c.members(n, written) }); err != nil {
			return err
		}
	}
	return nil
}
