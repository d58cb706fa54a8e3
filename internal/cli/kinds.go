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

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/catalog/kinds"
	"github.com/sluice/sluice/internal/catalog/schedule"
	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/catalog/token"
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
	token.Kind:    tokenCommands,
}

// kindCommands returns a group of commands for each kind.
func (a *app) kindCommands() (groups []*cobra.Command) {
	for _, each := range kinds.Served {
		groups = append(groups, kind{a, each}.group())
	}
	return groups
}

func (k kind) group() *cobra.Command {
	commands := []*cobra.Command{
		k.plainList(), k.showCommand(), k.assignCommand("put", http.MethodPut, "Create or replace a "+k.Noun), k.deleteCommand(),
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
		l := listing{path: "/v1/" + k.Plural()}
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
		Example:           fmt.Sprintf("  sluice %s %s %s", k.Plural(), verb, k.ExampleName),
		Args:              arguments(1, 1),
		ValidArgsFunction: inTurn(k.names(k.Plural())),
		RunE:              func(cmd *cobra.Command, args []string) error { return run(cmd.Context(), args[0]) },
	}
}

func (k kind) showCommand() *cobra.Command {
	var onlyTag bool
	cmd := k.command("show", "Show a "+k.Noun, func(ctx context.Context, name string) error {
		var tag string
		answer, err := k.call(ctx, get(k.path(name), func(answer client.Answer) bool {
			tag = strings.Trim(strings.TrimPrefix(answer.Header.Get("ETag"), "W/"), `"`)
			return client.Field("name")(answer) && (tag != "" || !onlyTag)
		}))
		switch {
		case err != nil:
			return err
		case onlyTag:
			return k.print(quote(tag), tag)
		case k.json:
			return k.out.json(answer)
		}
		return k.out.table(fieldRows("", answer))
	})
	cmd.Flags().BoolVar(&onlyTag, "etag", false, "print only the tag of its present settings, for --if-match")
	return cmd
}

var tagPattern = regexp.MustCompile(`^(?:W/)?"?([0-9a-f]+)"?\s*$`)

// ifMatchFlag gives cmd --if-match, which is added to the header that it returns.
func (k kind) ifMatchFlag(cmd *cobra.Command) http.Header {
	header := http.Header{}
	usage := "only if the " + k.Noun + " still has this `tag`, which show --etag prints"
	newOption(cmd, "if-match", "", usage, func(text string) (string, error) {
		match := tagPattern.FindStringSubmatch(text)
		if match == nil {
			return "", errors.New("it is not what show --etag prints")
		}
		header.Set("If-Match", `"`+match[1]+`"`)
		return text, nil
	})
	return header
}

func (k kind) verbCommand(verb catalog.Verb) *cobra.Command {
	return k.command(verb.Name, verb.Summary, func(ctx context.Context, name string) error {
		// A token that may not read gets an empty answer.
		done := func(answer client.Answer) bool { return client.NoContent(answer) || client.Field("name")(answer) }
		return k.change(ctx, post(k.path(name, verb.Name), done), fmt.Sprintf("%s the %s %s.", verb.Past, k.Noun, name))
	})
}

// builder completes a command's settings from the arguments after the name.
type builder func(ctx context.Context, args []string) error

// saveCommand sends settings with PUT or PATCH. They come from --file, or else from the command line in the way that how says.
func (k kind) saveCommand(verb, method, short, how string, settings *object, build builder) *cobra.Command {
	cmd := k.command(verb, short, nil)
	file := newOption(cmd, "file", "f", "read the settings from this JSON or YAML `file`, or - for standard input", parsePath)
	request := client.Request{Method: method, Header: k.ifMatchFlag(cmd), Expect: client.Field("name")}
	var create bool
	if method == http.MethodPut {
		cmd.Flags().BoolVar(&create, "create", false, "only if there is no "+k.Noun+" of this name")
		cmd.MarkFlagsMutuallyExclusive("create", "if-match")
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if err := build(cmd.Context(), args[1:]); err != nil {
			return err
		}
		if file.given == (len(settings.members) > 0) {
			return usagef("give the settings either %s or with --file", how)
		}
		request.Path, request.Body = k.path(args[0]), settings.bytes()
		if file.given {
			if request.Body, err = k.readSettings(cmd.Context(), file.value); err != nil {
				return err
			}
		}
		if create {
			request.Header.Set("If-None-Match", "*")
		}
		change := k.change
		if k.Kind == token.Kind {
			change = k.changeToken
		}
		return change(cmd.Context(), request, fmt.Sprintf("Saved the %s %s.", k.Noun, args[0]))
	}
	return cmd
}

// assignCommand is a saveCommand that takes the settings as FIELD=VALUE.
func (k kind) assignCommand(verb, method, short string) *cobra.Command {
	var settings object
	cmd := k.saveCommand(verb, method, short, "as FIELD=VALUE", &settings, func(_ context.Context, args []string) error {
		for _, assignment := range args {
			if err := settings.assign(assignment); err != nil {
				return err
			}
		}
		return nil
	})
	cmd.Use, cmd.Example, cmd.Args = cmd.Use+" [FIELD=VALUE...]", cmd.Example+" --file "+k.ExampleName+".json", arguments(1, -1)
	cmd.Long = short + `.

The fields are those of the API, with a dot for a nested one, as "sluice ` + k.Plural() + ` show" prints them. A value is
JSON if it can be read so, and otherwise text. null is the field's default, and removes a header.`
	return cmd
}

func (k kind) deleteCommand() *cobra.Command {
	var force bool
	request := client.Request{Method: http.MethodDelete, Expect: client.NoContent}
	cmd := k.command("delete", k.Deleting, func(ctx context.Context, name string) error {
		request.Path = k.path(name)
		if force {
			request.Query, request.Patient = url.Values{"force": {"true"}}, true
		}
		return k.change(ctx, request, fmt.Sprintf("Deleted the %s %s.", k.Noun, name))
	})
	request.Header = k.ifMatchFlag(cmd)
	if k.Force != "" {
		cmd.Example += "\n" + cmd.Example + " --force"
		cmd.Flags().BoolVar(&force, "force", false, k.Force)
	}
	return cmd
}
