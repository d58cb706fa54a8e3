package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/catalog/kinds"
	"github.com/sluice/sluice/internal/catalog/schedule"
	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/cli/client"
	"github.com/sluice/sluice/internal/dbwatch/governor"
)

// kind makes the commands for one kind of thing.
type kind struct {
	*app
	*catalog.Kind
}

// ownCommands has what a kind adds to the usual commands. One with a usual command's name takes its place.
var ownCommands = map[*catalog.Kind]func(kind) []*cobra.Command{
	target.Kind:   targetCommands,
	schedule.Kind: scheduleCommands,
	governor.Kind: budgetCommands,
}

// kindCommands returns a group of commands for each kind.
func (a *app) kindCommands() (groups []*cobra.Command) {
	for _, each := range kinds.All {
		groups = append(groups, kind{a, each}.group())
	}
	return groups
}

func (k kind) group() *cobra.Command {
	commands := []*cobra.Command{
		k.plainList(), k.showCommand(), k.saveCommand("put", http.MethodPut, "Create or replace a "+k.Noun), k.deleteCommand(),
	}
	for _, verb := range k.Verbs {
		commands = append(commands, k.verbCommand(verb))
	}
	if own := ownCommands[k.Kind]; own != nil {
		commands = append(commands, own(k)...)
	}
	byName := map[string]*cobra.Command{}
	for _, cmd := range commands {
		byName[cmd.Name()] = cmd
	}
	putExample, _, _ := strings.Cut(byName["put"].Example, "\n")
	group := &cobra.Command{
		Use:     k.Plural(),
		Short:   "List and change " + k.Plural() + k.About,
		Example: "  sluice " + k.Plural() + " list\n" + putExample,
	}
	group.AddCommand(slices.Collect(maps.Values(byName))...)
	return group
}

// listCommand lists things in a table of the rows that row makes.
func listCommand[T any](k kind, header []string, row func(T) []string) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the " + k.Plural(), Example: "  sluice " + k.Plural() + " list", Args: arguments(0, 0)}
	status := &option[string]{}
	if k.States != nil {
		status = newOption(cmd, "status", "", "only those in this `state`: "+strings.Join(k.States, ", "), parseOneOf(k.States...))
		completeFlag(cmd, "status", choices(k.States...))
		cmd.Example += fmt.Sprintf("\n%s --status %s --json", cmd.Example, k.States[len(k.States)-1])
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		l := listing{collection: k.Plural()}
		if status.given {
			l.query = url.Values{"status": {status.value}}
		}
		return list(cmd.Context(), k.app, l, header, row)
	}
	return cmd
}

// plainList has a column for each member of an answer.
func (k kind) plainList() *cobra.Command {
	var header []string
	for _, member := range k.Shown.Properties {
		header = append(header, strings.ToUpper(member.Name))
	}
	return listCommand(k, header, func(thing map[string]json.RawMessage) (row []string) {
		for _, member := range k.Shown.Properties {
			row = append(row, clip(strings.Trim(string(thing[member.Name]), `"`), 80))
		}
		return row
	})
}

func (k kind) path(name string, more ...string) string { return path(k.Plural(), name, more...) }

// command returns a command whose one argument is a name.
func (k kind) command(verb, short string, run func(ctx context.Context, name string) error) *cobra.Command {
	return &cobra.Command{
		Use:               verb + " NAME",
		Short:             short,
		Example:           fmt.Sprintf("  sluice %ss %s %s", k.Noun, verb, k.ExampleName),
		Args:              arguments(1, 1),
		ValidArgsFunction: atPosition(0, k.names(k.Plural())),
		RunE:              func(cmd *cobra.Command, args []string) error { return run(cmd.Context(), args[0]) },
	}
}

func (k kind) showCommand() *cobra.Command {
	var onlyTag bool
	cmd := k.command("show", "Show a "+k.Noun, func(ctx context.Context, name string) error {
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
	usage := "only if the " + k.Noun + " still has this `tag`, which show --etag prints"
	c := &conditions{ifMatch: newOption(cmd, "if-match", "", usage, parseTag)}
	if method == http.MethodPut {
		cmd.Flags().BoolVar(&c.create, "create", false, "only if there is no "+k.Noun+" of this name")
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

func (k kind) verbCommand(verb catalog.Verb) *cobra.Command {
	return k.command(verb.Name, verb.Summary, func(ctx context.Context, name string) error {
		return k.change(ctx, post(k.path(name, verb.Name), "name"), fmt.Sprintf("%s the %s %s.", verb.Past, k.Noun, name))
	})
}

// saveCommand takes the settings as FIELD=VALUE or from a file.
func (k kind) saveCommand(verb, method, short string) *cobra.Command {
	cmd := k.command(verb, short, nil)
	cmd.Use, cmd.Example, cmd.Args = cmd.Use+" [FIELD=VALUE...]", cmd.Example+" --file "+k.ExampleName+".json", arguments(1, -1)
	cmd.Long = short + `.

The fields are those of the API, with a dot for a nested one, as "sluice ` + k.Plural() + ` show" prints them. A value is
JSON if it can be read so, and otherwise text. null is the field's default, and removes a header.`
	file := newOption(cmd, "file", "f", "read the settings from this JSON or YAML `file`, or - for standard input", parsePath)
	only := k.newConditions(cmd, method)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if file.given == (len(args) > 1) {
			return usagef("give the settings either as FIELD=VALUE or with --file")
		}
		var fields object
		for _, assignment := range args[1:] {
			if err := fields.assign(assignment); err != nil {
				return err
			}
		}
		settings := fields.bytes()
		if file.given {
			var err error
			if settings, err = k.readSettings(cmd.Context(), file.value); err != nil {
				return err
			}
		}
		return k.save(cmd.Context(), method, args[0], settings, only)
	}
	return cmd
}

// save sends settings with PUT or PATCH.
func (k kind) save(ctx context.Context, method, name string, settings []byte, only *conditions) error {
	request := client.Request{Method: method, Path: k.path(name), Header: only.header(), Body: settings, Expect: client.Field("name")}
	return k.change(ctx, request, fmt.Sprintf("Saved the %s %s.", k.Noun, name))
}

func (k kind) deleteCommand() *cobra.Command {
	var force bool
	var only *conditions
	cmd := k.command("delete", k.Deleting, func(ctx context.Context, name string) error {
		request := client.Request{Method: http.MethodDelete, Path: k.path(name), Header: only.header(), Expect: client.NoContent}
		call := k.call
		if force {
			request.Query, call = url.Values{"force": {"true"}}, k.callPatiently
		}
		_, err := call(ctx, request)
		if failure, ok := errors.AsType[*client.Error](err); ok && failure.Status == http.StatusConflict {
			failure.Message = strings.ReplaceAll(failure.Message, "?force=true", "--force")
		}
		if err != nil {
			return err
		}
		return k.confirm(nil, fmt.Sprintf("Deleted the %s %s.", k.Noun, name))
	})
	only = k.newConditions(cmd, http.MethodDelete)
	if k.Force != "" {
		cmd.Example += "\n" + cmd.Example + " --force"
		cmd.Flags().BoolVar(&force, "force", false, k.Force)
	}
	return cmd
}
