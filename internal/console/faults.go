package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/base/human"
	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/catalog/target"
)

// fieldsOf turns JSON values, keyed by their paths, into what the API reads.
func fieldsOf(values map[string]string) ([]input.Value, error) {
	fields, _, err := input.Object([]byte(nest(values)))
	return fields, err
}

// findFaults marks everything that the API would refuse in place of these stored settings. The API names one fault at a time,
// so each is set aside in turn to bring out the next. It returns an error that belongs to no field.
func (s *settings) findFaults(stored *target.Target) error {
	check := func(values map[string]string) error {
		fields, err := fieldsOf(values)
		if err != nil {
			return err
		}
		return stored.Check(fields)
	}
	goodURL := quote(cmp.Or(stored.URL, s.Form.field("url").Example))
	values := s.values()
	// The API would turn batches on, where the form says that there are none.
	if values[batchPath] == "" && values["batch.max_wait"]+values["batch.max_bytes"] != "" {
		s.Form.field(batchPath).Fault = s.Form.reword("is needed for a wait or a size; give a number, or empty max_wait and max_bytes")
	}
	for _, h := range s.Headers {
		if err := check(map[string]string{"url": goodURL, "headers": headersJSON(h)}); err != nil {
			if path, text := splitFault(err); strings.HasPrefix(path, "headers") {
				h.Fault = text
			}
		}
	}
	values["headers"] = headersJSON(slices.DeleteFunc(slices.Clone(s.Headers), func(h *header) bool { return h.Fault != "" })...)
	for range 2 * len(s.Form.fields()) {
		err := check(values)
		if err == nil {
			break
		}
		if err := s.blame(err); err != nil {
			return err
		}
		path, _ := splitFault(err)
		delete(values, path)
		dropAll(values, path+".")
		if path == "url" {
			values[path] = goodURL
		}
	}
	return nil
}

// blame puts an error of the API beside the field that can cure it. It returns the error if there is no such field.
func (s *settings) blame(err error) error {
	if problem.KindOf(err) != problem.Invalid {
		return err
	}
	path, text := splitFault(err)
	if strings.HasPrefix(path, "headers") {
		s.HeadersFault = cmp.Or(s.HeadersFault, text)
		return nil
	}
	f, text := s.explain(path, s.Form.reword(text))
	if f == nil {
		return err
	}
	f.Fault = cmp.Or(f.Fault, strings.Replace(text, "not a string", "not "+problem.Quote(f.Value), 1))
	return nil
}

// explain finds the field for a path. A fault of a whole object is the API's way to say that two fields don't go together,
// and its advice is about JSON, so that gets words of the form's own.
func (s *settings) explain(path, text string) (*field, string) {
	field := s.Form.field
	switch path {
	case "rate", "per_key.rate":
		limit, period, burst := field(path+".limit"), field(path+".per"), field(path+".burst")
		if limit.json() == "" || limit.Fault != "" {
			return limit, "is needed for a period or a burst; give a number, or empty “" + period.Label + "” and “" + burst.Label + "”"
		}
		return burst, text
	case "per_key":
		ordered := field("per_key.ordered")
		return field("per_key.concurrency"), "can't be more than 1 with “" + ordered.Label + "”; empty this field, or untick that"
	case "batch":
		return field(batchPath), text
	case "auth":
		return s.explainAuth(text)
	}
	return field(path), text
}

func (s *settings) explainAuth(text string) (*field, string) {
	kind, audience := s.Form.field("auth.type"), s.Form.field("auth.audience")
	region, service := s.Form.field("auth.region"), s.Form.field("auth.service")
	foreign := map[string][]*field{target.GoogleOIDC: {region, service}, target.AWSSigV4: {audience}}[kind.Value]
	for _, f := range foreign {
		if f.json() != "" {
			return f, "does not go with " + kind.Value + "; empty it"
		}
	}
	switch {
	case kind.Value == "":
		return kind, "is needed for an audience, a region or a service; choose one, or empty those"
	case kind.Value == target.AWSSigV4 && (region.Value == "" || region.Fault != ""):
		return region, "is needed for " + kind.Value + "; give one such as " + region.Example
	}
	return kind, text
}

// faults counts those that are marked.
func (s *settings) faults() int {
	n := s.Form.faults()
	for _, h := range append([]*header{{Fault: s.Name.Fault}, {Fault: s.HeadersFault}}, s.Headers...) {
		if h.Fault != "" {
			n++
		}
	}
	return n
}

func (s *settings) invalid() error {
	return problem.Invalid.Errorf("nothing was saved; correct %s below", human.Count(s.faults(), "field"))
}

// noteChanges reports whether someone else has stored a setting that differs from the form's since the form was drawn, and
// notes each beside its field. It also updates Was, so a user who has seen the notes can save by sending the form again.
func (s *settings) noteChanges(stored *target.Target) (changed bool) {
	now := settingsOf(stored)
	changed = now.Unreadable && !s.Unreadable
	s.Owner, s.Retiring, s.Unreadable = now.Owner, now.Retiring, now.Unreadable
	for _, f := range s.Form.fields() {
		present := now.Form.field(f.Path)
		if present.Value != f.Was && present.Value != f.Value {
			f.Note, changed = "Changed meanwhile to: "+present.Shown(), true
		}
		f.Was = present.Value
	}
	if now.HeadersWere == s.HeadersWere {
		return changed
	}
	// A new header gets a row, since the user could not type its value to keep it.
	were := strings.Split(s.HeadersWere, ", ")
	for _, h := range now.Headers {
		inForm := slices.ContainsFunc(s.Headers, func(own *header) bool { return strings.EqualFold(own.Name, h.Name) })
		if !inForm && !slices.Contains(were, h.Name) {
			s.Headers = append(s.Headers, h)
		}
	}
	s.HeadersWere, s.HeadersNote = now.HeadersWere, "Changed meanwhile to: "+cmp.Or(now.HeadersWere, "no headers")
	return true
}
