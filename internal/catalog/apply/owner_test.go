package apply_test

import (
	"strings"
	"testing"
)

func TestAFileWithNoOwnerDropsNothingUnasked(t *testing.T) {
	c := start(t)
	const rest = `"schedules": {"s": {"cron": "@daily", "job": {"target": "a"}}}, "budgets": {"b": {"match": {"role": "r"}, "max_concurrent": 1}}`
	c.applies("", `{"targets": {"a": `+plain+`}, `+rest+`}`, "create a, create schedule s, create budget b")
	const other = `{"targets": {"z": ` + plain + `}, "schedules": {}, "budgets": {}}`
	for _, query := range []string{"", "owner=apply", "take_over=true", "prune=false"} {
		c.refusesAsIs(409, `this would drop target "a", schedule "s", budget "b", which`, query, other)
	}
	c.refusesAsIs(409, `this would drop budget "b", which`, "", `{"owner": "apply", "budgets": {}}`)
	c.applies("prune=false", `{"targets": {"a": `+plain+`, "y": `+plain+`}}`, "unchanged a, create y")

	c.Enqueue(`{"target": "a"}`)
	c.applies("prune=true", other, "retire a, delete y, create z, delete schedule s, delete budget b")
	c.applies("prune=false", other, "unchanged a, unchanged z")
}

func TestADocumentMayStateItsOwner(t *testing.T) {
	c := start(t)
	owned := func(owner, name string) string {
		return `{"$schema": "a.json", "owner": "` + owner + `", "targets": {"` + name + `": ` + plain + `}}`
	}
	c.applies("", owned("billing", "a"), "create a")
	c.applies("owner=mail", owned("mail", "b"), "create b")
	c.applies("prune=false", owned("billing", "c"), "delete a, create c")
	equal(t, "targets", c.listed(), "b/mail c/billing")
	c.refuses(422, `owner: the document says "billing", and the request "mail"`, "owner=mail", owned("billing", "c"))
	c.refuses(422, `owner: "a b" must be`, "", owned("a b", "c"))
	c.refuses(400, "the document is YAML", "", "# Ours\nowner: billing\n")
}

func TestOneServicesConfigDropsNothingOfAnothers(t *testing.T) {
	c := start(t)
	c.replica(0, targets(limited("a", 1)))
	c.replica(0, targets(limited("b", 1))).WantLog(`"kept":"target \"a\""`)
	equal(t, "with no owners", c.listed(), "a/config b/config")

	const yaml = "owner: mail\ntargets:\n  c:\n    url: " + hook
	c.replica(0, yaml)
	c.replica(0, strings.Replace(yaml, "c:", "d:", 1))
	equal(t, "with an owner", c.listed(), "a/config b/config d/mail")
}

func TestADroppedTargetKeepsItsSpellingForLateJobs(t *testing.T) {
	c := start(t)
	c.applies("", targets(`"aB": `+plain), "create ab")
	c.applies("", nothing, "delete ab")
	c.refuses(409, `targets.Ab.name: "Ab" is kept for late jobs of the dropped target "aB"`, "", targets(`"Ab": `+plain))
	c.Call(409, put, "/v1/targets/Ab", plain)
	c.Call(201, put, "/v1/targets/aB", plain)
	c.Call(204, del, "/v1/targets/ab", "")
	c.applies("", targets(`"Ab": `+plain), "create ab")
}

func TestAFileBringsBackNoSecretThatWasRotatedOut(t *testing.T) {
	c := start(t)
	document := targets(`"a": {` + url + `, ` + ownSecret + `}`)
	c.applies("", document, "create a")
	for range 2 {
		c.Call(200, post, "/v1/targets/a/secret/rotate", `{"overlap": 0}`)
		c.refuses(409, "targets.a.secret: was rotated out", "", document)
	}
	c.Call(409, patch, "/v1/targets/a", "{"+ownSecret+"}")
	c.applies("", targets(`"a": {`+url+`, "secret": "`+c.secret("a")+`"}`), "unchanged a")
	c.Call(200, post, "/v1/targets/a/secret/rotate", "{"+ownSecret+"}")
	c.applies("", document, "unchanged a")
}
