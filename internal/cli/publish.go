package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/job"
)

func (a *app) publish() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "publish TOPIC [BODY]",
		Short: "Publish an event to the targets that subscribe to its topic",
		Long:  "Publishes one event and prints its id. `sluice jobs list --event ID` shows its jobs.\n" + bodyHelp,
		Example: `  sluice publish order.paid '{"order": 42}' --tenant acme
  sluice publish order.paid @order.json --tenant acme --idempotency-key paid-42`,
		Args:              arguments(1, 2),
		ValidArgsFunction: inTurn(a.names("topics")),
	}
	var event object
	for _, field := range job.EventFields {
		if field.Flag != "" {
			event.flag(cmd, field.Name, field.Is, field.Flag)
		}
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !isName(args[0]) {
			return usagef("the first argument must be a topic's name; the body comes after it")
		}
		event.addText("topic", args[0])
		if err := a.addBody(cmd.Context(), &event, "event", args[1:]); err != nil {
			return err
		}
		var receipt struct {
			ID        string
			Jobs      []job.Delivery
			Duplicate bool
		}
		request := post("/v1/events", client.Into(&receipt, "duplicate"))
		request.Body = event.bytes()
		answer, err := a.call(cmd.Context(), request)
		switch {
		case client.OutcomeOf(err) == client.InDoubt && event.has("idempotency_key"):
			return advise(Partial, err, "The event may have been stored. It has an idempotency key, so it is safe to repeat the command.")
		case err != nil:
			return err
		case a.json:
		case receipt.Duplicate:
			a.err.note("The idempotency key belongs to this earlier event. No job was added.")
		default:
			a.err.note("It made %s.", count(len(receipt.Jobs), "job"))
		}
		if err := a.print(answer, receipt.ID); err != nil {
			return fmt.Errorf("%s: %w", escape(receipt.ID, ""), afterChange(err))
		}
		return nil
	}
	return cmd
}
