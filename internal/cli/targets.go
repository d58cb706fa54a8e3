package cli

import (
	"context"
	"fmt"
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/wire"
)

func targetCommands(k kind) []*cobra.Command {
	put := k.assignCommand("put", http.MethodPut, "Create a target, or replace all its settings")
	put.Example = "  sluice targets put email url=https://app.example.com/jobs/email concurrency=20\n" + put.Example
	set := k.assignCommand("set", http.MethodPatch, "Change some of a target's settings")
	set.Example = `  sluice targets set email rate.limit=100 rate.per=1m retry.max_attempts=10
  sluice targets set email headers.X-Team=billing rate=null
  sluice targets set events batch.max_jobs=500 batch.max_wait=2s batch.max_bytes=4MiB
  sluice targets set ledger tls.ca="$(cat ca.pem)"`
	header := []string{"NAME", "STATUS", "CONCURRENCY", "RATE", "URL", "REASON"}
	return []*cobra.Command{listCommand(k, header, targetRow), put, set, showSecret(k), rotateSecret(k), showStats(k)}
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

func showStats(k kind) *cobra.Command {
	return k.command("stats", "Show a target's backlog, and its attempts of the last hour", func(ctx context.Context, name string) error {
		answer, err := k.call(ctx, get(k.path(name, "stats"), client.Field("last_hour")))
		switch {
		case err != nil:
			return err
		case k.json:
			return k.out.json(answer)
		}
		return k.out.table(fieldRows("", answer))
	})
}

type secretAnswer struct{ Secret string }

func showSecret(k kind) *cobra.Command {
	return k.command("secret", "Print the secret that signs a target's deliveries", func(ctx context.Context, name string) error {
		var found secretAnswer
		answer, err := k.call(ctx, get(k.path(name, "secret"), client.Into(&found, "secret")))
		if err != nil {
			return err
		}
		return k.print(answer, found.Secret)
	})
}

func rotateSecret(k kind) *cobra.Command {
	cmd := k.command("rotate-secret", "Give a target a new secret, and print it", nil)
	cmd.Example += "\n  sluice targets rotate-secret email --overlap 0"
	var options object
	options.flag(cmd, "overlap", wire.Duration, "the `duration` for which the old secret signs too (default 24h)")
	file := newOption(cmd, "secret-file", "", "take the new secret from this `file`, or - for standard input, and don't generate it",
		parsePath)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if file.given {
			content, err := k.readFile(cmd.Context(), file.value)
			if err != nil {
				return err
			}
			secret, err := input.NewDocument(content)
			if err != nil {
				return unfitf("%s is not text; save it as UTF-8", displayName(file.value))
			}
			options.addText("secret", string(secret.Text()))
		}
		var made secretAnswer
		request := post(k.path(args[0], "secret", "rotate"), client.Into(&made, "secret"))
		request.Body = options.bytes()
		answer, err := k.call(cmd.Context(), request)
		if err != nil {
			return err
		}
		return afterChange(k.print(answer, made.Secret))
	}
	return cmd
}
