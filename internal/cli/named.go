package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/cli/client"
)

// kind is a kind of thing that the API keeps by name, under /v1/<noun>s.
type kind struct {
	*app
	noun string
	// example is a name for the help.
	example string
}

func (k kind) path(name string, more ...string) string { return path(k.noun+"s", name, more...) }

// command returns a command whose one argument is a name.
func (k kind) command(verb, short string, run func(ctx context.Context, name string) error) *cobra.Command {
	return &cobra.Command{
		Use:               verb + " NAME",
		Short:             short,
		Example:           fmt.Sprintf("  sluice %ss %s %s", k.noun, verb, k.example),
		Args:              arguments(1, 1),
		ValidArgsFunction: atPosition(0, k.names(k.noun+"s")),
		RunE:              func(cmd *cobra.Command, args []string) error { return run(cmd.Context(), args[0]) },
	}
}

func (k kind) showCommand() *cobra.Command {
	var onlyTag bool
	cmd := k.command("show", "Show a "+k.noun, func(ctx context.Context, name string) error {
		if onlyTag {
			return k.showTag(ctx, name)
		}
		return k.show(ctx, client.Request{Path: k.path(name), Expect: client.Field("name")})
	})
	cmd.Flags().BoolVar(&onlyTag, "etag", false, "print only the tag of its present settings, for --if-match")
	return cmd
}

func (k kind) showTag(ctx context.Context, name string) error {
	var tag string
	_, err := k.call(ctx, client.Request{Path: k.path(name), Expect: func(answer client.Answer) bool {
		tag = strings.Trim(strings.TrimPrefix(answer.Header.Get("ETag"), "W/"), `"`)
		return tag != "" && client.Field("name")(answer)
	}})
	switch {
	case err != nil:
		return err
	case k.json:
		return k.out.json(quote(tag))
	}
	return k.out.line("%s", tag)
}

// conditions are the flags that make a change depend on what is stored.
type conditions struct {
	ifMatch *option[string]
	create  bool
}

// newConditions gives cmd the flags that suit its method.
func (k kind) newConditions(cmd *cobra.Command, method string) *conditions {
	c := &conditions{ifMatch: newOption(cmd, "if-match", "", "only if the "+k.noun+" still has this `tag`, which show --etag prints", parseTag)}
	if method == http.MethodPut {
		cmd.Flags().BoolVar(&c.create, "create", false, "only if there is no "+k.noun+" of this name")
		cmd.MarkFlagsMutuallyExclusive("create", "if-match")
	}
	return c
}

var tagPattern = regexp.MustCompile(`^(?:W/)?"?([0-9a-f]+)"?\s*$`)

func parseTag(text string) (string, error) {
	match := tagPattern.FindStringSubmatch(text)
	if match == nil {
		return "", errors.New("it is not what show --etag prints")
	}
	return `"` + match[1] + `"`, nil
}

func (c *conditions) header() http.Header {
	switch {
	case c.create:
		return http.Header{"If-None-Match": {"*"}}
	case c.ifMatch.given:
		return http.Header{"If-Match": {c.ifMatch.value}}
	}
	return nil
}

// actionCommand posts to the route of the verb's name. done is the verb's past.
func (k kind) actionCommand(verb, done, short string) *cobra.Command {
	return k.command(verb, short, func(ctx context.Context, name string) error {
		return k.change(ctx, post(k.path(name, verb), "name"), fmt.Sprintf("%s the %s %s.", done, k.noun, name))
	})
}

// save sends settings with PUT or PATCH.
func (k kind) save(ctx context.Context, method, name string, settings []byte, only *conditions) error {
	return k.change(ctx, client.Request{Method: method, Path: k.path(name), Header: only.header(), Body: settings, Expect: client.Field("name")},
		fmt.Sprintf("Saved the %s %s.", k.noun, name))
}

// deleteCommand is for a thing whose deletion takes no options.
func (k kind) deleteCommand(short string) *cobra.Command {
	var only *conditions
	cmd := k.command("delete", short, func(ctx context.Context, name string) error {
		return k.change(ctx, k.deletion(name, only), fmt.Sprintf("Deleted the %s %s.", k.noun, name))
	})
	only = k.newConditions(cmd, http.MethodDelete)
	return cmd
}

func (k kind) deletion(name string, only *conditions) client.Request {
	return client.Request{Method: http.MethodDelete, Path: k.path(name), Header: only.header(), Expect: client.NoContent}
}
