package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/cli/client"
)

func (a *app) targets() *cobra.Command {
	k := kind{a, "target", "email"}
	cmd := &cobra.Command{
		Use:     "targets",
		Short:   "List and change targets: endpoints and the rules for calling them",
		Example: "  sluice targets list\n  sluice targets put email url=https://app.example.com/jobs/email concurrency=20",
	}
	cmd.AddCommand(a.listTargets(), k.showCommand(),
		saveTarget(k, "put", http.MethodPut, "Create a target, or replace all its settings",
			"  sluice targets put email url=https://app.example.com/jobs/email concurrency=20\n  sluice targets put email --file email.json"),
		saveTarget(k, "set", http.MethodPatch, "Change some of a target's settings",
			"  sluice targets set email rate.limit=100 rate.per=1m retry.max_attempts=10\n  sluice targets set email headers.X-Team=billing rate=null"),
		k.actionCommand("pause", "Paused", "Hold a target's deliveries; jobs are still accepted"),
		k.actionCommand("resume", "Resumed", "Start a target's deliveries again, and end any hold or outage"),
		deleteTarget(k), showSecret(k), rotateSecret(k))
	return cmd
}

func (a *app) listTargets() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the targets",
		Example: "  sluice targets list\n  sluice targets list --status down --json",
		Args:    arguments(0, 0),
	}
	states := []string{"active", "paused", "held", "down"}
	status := newOption(cmd, "status", "", "only those in this `state`: "+strings.Join(states, ", "), parseOneOf(states...))
	completeFlag(cmd, "status", choices(states...))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		l := listing{collection: "targets"}
		if status.given {
			l.query = url.Values{"status": {status.value}}
		}
		return list(cmd.Context(), a, l, []string{"NAME", "STATUS", "CONCURRENCY", "RATE", "URL", "REASON"}, targetRow)
	}
	return cmd
}

type listedTarget struct {
	Name, URL   string
	Concurrency target.Concurrency
	Rate        target.Rate
	Status      target.Status
	Retiring    bool
}

func targetRow(t listedTarget) []string {
	concurrency, rate := strconv.Itoa(int(t.Concurrency)), ""
	if t.Concurrency == target.Unlimited {
		concurrency = "unlimited"
	}
	if t.Rate.Limit > 0 {
		rate = fmt.Sprintf("%d/%s", t.Rate.Limit, t.Rate.Per)
	}
	if t.Retiring {
		t.Status.State += ", retiring"
	}
	return []string{t.Name, t.Status.State, concurrency, rate, clip(t.URL, 80), clip(orZero(t.Status.Reason), 80)}
}

func saveTarget(k kind, verb, method, short, example string) *cobra.Command {
	cmd := k.command(verb, short, nil)
	cmd.Use, cmd.Example, cmd.Args = cmd.Use+" [FIELD=VALUE...]", example, arguments(1, -1)
	cmd.Long = short + `.

The fields are those of the API, with a dot for a nested one, as "sluice targets show" prints them. A value is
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

func deleteTarget(k kind) *cobra.Command {
	var force bool
	var only *conditions
	cmd := k.command("delete", "Delete a target", func(ctx context.Context, name string) error {
		request, call := k.deletion(name, only), k.call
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
		return k.confirm(nil, fmt.Sprintf("Deleted the target %s.", name))
	})
	only = k.newConditions(cmd, http.MethodDelete)
	cmd.Example += "\n  sluice targets delete email --force"
	cmd.Flags().BoolVar(&force, "force", false, "cancel its unfinished jobs, which otherwise keep it from being deleted")
	return cmd
}

func showSecret(k kind) *cobra.Command {
	return k.command("secret", "Print the secret that signs a target's deliveries", func(ctx context.Context, name string) error {
		answer, err := k.call(ctx, client.Request{Path: k.path(name, "secret"), Expect: client.Field("secret")})
		if err != nil {
			return err
		}
		return k.printSecret(answer)
	})
}

func rotateSecret(k kind) *cobra.Command {
	cmd := k.command("rotate-secret", "Give a target a new secret, and print it", nil)
	cmd.Example += "\n  sluice targets rotate-secret email --overlap 0"
	overlap := newOption(cmd, "overlap", "", "the `duration` for which the old secret signs too (default 24h)", parseText)
	file := newOption(cmd, "secret-file", "", "take the new secret from this `file`, or - for standard input, and don't generate it", parsePath)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var options object
		if overlap.given {
			options.addText("overlap", overlap.value)
		}
		if file.given {
			content, err := k.readFile(cmd.Context(), file.value)
			if err != nil {
				return err
			}
			text, _ := asUTF8(bytes.NewReader(content))
			secret, err := io.ReadAll(text)
			if err != nil {
				return unreadable(file.value, err)
			}
			options.addText("secret", strings.TrimSpace(string(secret)))
		}
		request := post(k.path(args[0], "secret", "rotate"), "secret")
		request.Body = options.bytes()
		answer, err := k.call(cmd.Context(), request)
		if err != nil {
			return err
		}
		return afterChange(k.printSecret(answer))
	}
	return cmd
}

func (a *app) printSecret(answer []byte) error {
	if a.json {
		return a.out.json(answer)
	}
	fields, err := decode[struct{ Secret string }](answer)
	if err != nil {
		return err
	}
	return a.out.line("%s", fields.Secret)
}
