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

// schemas collects the schemas that have names.
type schemas struct {
	byName map[string]*node
	err    error
}

func (all schemas) MarshalJSON() ([]byte, error) { return json.Marshal(all.byName) }

// add returns the node for s. If s has a name, it is listed, and the node refers to it.
func (all *schemas) add(s wire.Schema) *node {
	name := cmp.Or(s.Ref, s.Name)
	if name == "" {
		return all.spellOut(s)
	}
	reference := &node{Ref: "#/components/schemas/" + name, Schema: wire.Schema{Doc: s.Doc}}
	if s.Ref == "" {
		s.Doc, s.Media = s.NamedDoc, ""
		listed := all.spellOut(s)
		if earlier := all.byName[name]; earlier != nil && !reflect.DeepEqual(earlier, listed) {
			all.err = fmt.Errorf("two different schemas are named %s", name)
		}
		all.byName[name] = listed
	}
	return reference
}

func (all *schemas) spellOut(s wire.Schema) *node {
	n := &node{Type: s.Type, Schema: s, Properties: map[string]*node{}, Others: others{closed: s.Closed}}
	for _, p := range s.Properties {
		n.Properties[p.Name] = all.add(p.Is)
		if p.Required {
			n.Required = append(n.Required, p.Name)
		}
	}
	if s.Items != nil {
		n.Items = all.add(*s.Items)
	}
	if s.Values != nil {
		n.Others.values = all.add(*s.Values)
	}
	for _, form := range s.AnyOf {
		n.AnyOf = append(n.AnyOf, all.add(form))
	}
	for _, form := range s.OneOf {
		n.OneOf = append(n.OneOf, all.add(form))
	}
	return n
}

func isZero(s wire.Schema) bool { return reflect.ValueOf(s).IsZero() }
