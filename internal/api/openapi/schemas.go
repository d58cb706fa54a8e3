package openapi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/sluice/sluice/internal/wire"
)

// node is a schema as the file has it.
type node struct {
	Ref  string `json:"$ref,omitempty"`
	Type types  `json:"type,omitempty"`
	wire.Schema
	Required   []string         `json:"required,omitempty"`
	Properties map[string]*node `json:"properties,omitempty"`
	Others     others           `json:"additionalProperties,omitzero"`
	Items      *node            `json:"items,omitempty"`
	AnyOf      []*node          `json:"anyOf,omitempty"`
	OneOf      []*node          `json:"oneOf,omitempty"`
}

// types is written as a string if there is just one.
type types []string

func (t types) MarshalJSON() ([]byte, error) {
	if len(t) == 1 {
		return json.Marshal(t[0])
	}
	return json.Marshal([]string(t))
}

// others says what an object may hold beside its properties.
type others struct {
	closed bool
	values *node
}

func (o others) MarshalJSON() ([]byte, error) {
	if o.closed {
		return json.Marshal(false)
	}
	return json.Marshal(o.values)
}

// node returns the node for s. If s has a name, it is listed, and the node refers to it.
func (d *document) node(s wire.Schema) *node {
	name := cmp.Or(s.Ref, s.Name)
	if name == "" {
		return d.spellOut(s)
	}
	reference := &node{Ref: "#/components/schemas/" + name, Schema: wire.Schema{Doc: s.Doc}}
	if s.Ref == "" {
		s.Doc, s.Media = s.NamedDoc, ""
		listed := d.spellOut(s)
		if earlier := d.Components.Schemas[name]; earlier != nil && !reflect.DeepEqual(earlier, listed) {
			d.err = fmt.Errorf("two different schemas are named %s", name)
		}
		d.Components.Schemas[name] = listed
	}
	return reference
}

func (d *document) spellOut(s wire.Schema) *node {
	n := &node{Type: s.Type, Schema: s, Properties: map[string]*node{}, Others: others{closed: s.Closed}}
	for _, p := range s.Properties {
		n.Properties[p.Name] = d.node(p.Is)
		if p.Required {
			n.Required = append(n.Required, p.Name)
		}
	}
	if s.Items != nil {
		n.Items = d.node(*s.Items)
	}
	if s.Values != nil {
		n.Others.values = d.node(*s.Values)
	}
	for _, form := range s.AnyOf {
		n.AnyOf = append(n.AnyOf, d.node(form))
	}
	for _, form := range s.OneOf {
		n.OneOf = append(n.OneOf, d.node(form))
	}
	return n
}

func isZero(s wire.Schema) bool { return reflect.ValueOf(s).IsZero() }
