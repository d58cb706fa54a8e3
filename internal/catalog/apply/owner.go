package apply

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/catalog/kinds"
)

// defaultOwner is shared by all documents that name none, so what it has may be another file's.
const defaultOwner = "apply"

var ownerPattern = regexp.MustCompile(`^[a-z0-9._:-]{1,255}$`)

// ReadOwner returns the owner that v names.
func ReadOwner(v input.Value) (string, error) {
	owner, err := v.Text()
	if err == nil && !ownerPattern.MatchString(owner) {
		return "", v.Errorf("%s must be 1 to 255 of a-z 0-9 . _ : -", problem.Quote(owner))
	}
	return owner, err
}

// ownerWith returns whose d is, given the owner that its caller names, if any.
func (d *Document) ownerWith(named string) (string, error) {
	if named != "" && d.owner != "" && named != d.owner {
		return "", problem.Invalid.Errorf("owner: the document says %s, and the request %s; leave one of them out",
			problem.Quote(d.owner), problem.Quote(named))
	}
	return cmp.Or(named, d.owner, defaultOwner), nil
}

// mayDrop refuses a document of the default owner that would drop anything, unless that is asked for.
func (d *Document) mayDrop(ctx context.Context, tx catalog.Tx, o Options) error {
	if o.Owner != defaultOwner || o.Prune {
		return nil
	}
	doomed, err := d.wouldDrop(ctx, tx, o.Owner)
	if err != nil || doomed == "" {
		return err
	}
	return problem.Conflict.Errorf(`this would drop %s, which another file may have declared; nothing was applied. `+
		`Give each file an "owner" of its own, or add ?prune=true to drop what this one lacks`, doomed)
}

// wouldDrop lists, for a message, what owner has and d's sections lack. It is empty if that is nothing.
func (d *Document) wouldDrop(ctx context.Context, tx catalog.Tx, owner string) (string, error) {
	const mostListed = 50
	var things []string
	for _, k := range kinds.All {
		entries, given := d.sections[k]
		if !given {
			continue
		}
		undeclared, err := k.Undeclared(ctx, tx, owner, names(entries))
		if err != nil {
			return "", err
		}
		for _, name := range undeclared {
			things = append(things, fmt.Sprintf("%s %q", k.Noun, name))
		}
	}
	if len(things) > mostListed {
		things = append(things[:mostListed], fmt.Sprintf("and %d more", len(things)-mostListed))
	}
	return strings.Join(things, ", "), nil
}
