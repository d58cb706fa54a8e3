package console

import (
	"reflect"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/catalog/target"
)

// The form replaces all of a target's settings, so it would erase one that it lacked.
func TestTheFormHasAFieldForEverySetting(t *testing.T) {
	form := newSettings().Form
	var check func(prefix string, of reflect.Type)
	check = func(prefix string, of reflect.Type) {
		for member := range of.Fields() {
			name, _, _ := strings.Cut(member.Tag.Get("json"), ",")
			if member.Type.Kind() == reflect.Struct {
				check(prefix+name+".", member.Type)
			} else if name != "headers" && form.field(prefix+name) == nil {
				t.Errorf("it lacks %s%s", prefix, name)
			}
		}
	}
	check("", reflect.TypeFor[target.Settings]())
}
