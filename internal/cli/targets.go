package cli

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/cli/client"
)

func targetCommands(k kind) []*cobra.Command {
	put := k.saveCommand("put", http.MethodPut, "Create a target, or replace all its settings")
	put.Example = "  sluice targets put email url=https://app.example.com/jobs/email concurrency=20\n" + put.Example
	set := k.saveCommand("set", http.MethodPatch, "Change some of a target's settings")
	set.Example = `  sluice targets set email rate.limit=100 rate.per=1m retry.max_attempts=10
  sluice targets set email headers.X-Team=billing rate=null`
	header := []string{"NAME", "STATUS", "CONCURRENCY", "RATE", "URL", "REASON"}
	return []*cobra.Command{listCommand(k, header, targetRow), put, set, showSecret(k), rotateSecret(k)}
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
	file := newOption(cmd, "secret-file", "", "take the new secret from this `file`, or - for standard input, and don't generate it",
		parsePath)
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
