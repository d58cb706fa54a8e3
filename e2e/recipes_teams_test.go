package e2e

import (
	"net/http"
	"strings"

	"github.com/sluice/sluice/internal/testkit/pgtest"
	"github.com/sluice/sluice/internal/testkit/sluicetest"
)

func followTeams(r *reader) {
	r.sh("sluice tokens list")
	tokens := strings.Fields(r.run(r.take("sh", "BILLING=$(") + "\necho BILLING=$BILLING SEARCH=$SEARCH BILLING_APP=$BILLING_APP"))
	tokens = tokens[len(tokens)-3:]
	invoice := r.makes(func() { r.run(r.take("sh", "targets put"), tokens...) }, `billing.invoices ready {"order": 42}`)[0]
	r.has(r.get("/v1/jobs/"+invoice), `"enqueued_by":"billing-app"`)

	seen, refusal, _ := strings.Cut(r.run(tellExit+r.take("sh", "only search.index"), tokens...), "sluice: ")
	if !strings.Contains(seen, "search.index") || strings.Contains(seen, "billing") || strings.Contains(refusal, "whsec_") {
		r.t.Errorf("search's token sees %s, and for billing's secret gets %s", seen, refusal)
	}
	r.has(refusal, "billing.invoices", "exit 3")
	r.has(r.run(r.take("sh", "targets stats"), tokens...), "ready", "create")

	others := []string{
		r.Enqueue(`{"target": "search.index", "key": "user-7"}`), r.Enqueue(`{"target": "billing.invoices", "key": "user-77"}`),
	}
	r.run(r.take("sh", "jobs delete"), tokens...)
	if states := r.states(); len(states) != 2 || states[others[0]] != "ready" || states[others[1]] != "ready" {
		r.t.Errorf("only %s should have been erased, and these are left: %v", invoice, states)
	}

	r.sh("tokens rotate")
	_, leaked, _ := strings.Cut(tokens[2], "=")
	r.awaitAnswer(leaked, `{"target": "billing.invoices"}`, http.StatusUnauthorized)
}

// awaitAnswer enqueues with a token until the answer has this status.
func (r *reader) awaitAnswer(token, spec string, status int) {
	r.t.Helper()
	pgtest.Eventually(r.t, http.StatusText(status), func() bool {
		answer, err := r.Try(http.MethodPost, "/v1/jobs", spec, "Authorization", "Bearer "+token)
		return err == nil && answer.Status == status
	})
}

func followTokens(r *reader) {
	r.targets("billing.invoices", "search.index")
	printed := r.sh("/v1/tokens/billing")
	token := decode[struct{ Token string }](r.t, printed).Token
	r.awaitAnswer(token, `{"target": "billing.invoices"}`, http.StatusAccepted)
	r.awaitAnswer(token, `{"url": "https://billing.example.com/hook"}`, http.StatusAccepted)
	r.awaitAnswer(token, `{"target": "search.index"}`, http.StatusForbidden)
}

func followSecrets(r *reader) {
	key := strings.TrimSpace(r.run(r.take("sh", "sluice key") + "\necho $SLUICE_ENCRYPTION_KEYS"))
	keys := "SLUICE_ENCRYPTION_KEYS=" + key
	r.Cluster = sluicetest.NewOn(r.t, r.DatabaseURL, keys)
	r.targets("email")
	secret := decode[struct{ Secret string }](r.t, r.get("/v1/targets/email/secret")).Secret
	inTheClear := "select count(*) from sluice.targets t where strpos(t::text, '" + secret + "') > 0"
	before := r.Count(inTheClear)
	r.run(r.take("sh", "sluice unseal"), keys)
	if after := r.Count(inTheClear); before != 0 || after != 1 {
		r.t.Errorf("%d rows had the secret in the clear before, and %d after, want 0 and 1", before, after)
	}
}
