package apply_test

import "testing"

const oneReport = `{"match": {"tags": {"action": "report"}}, "max_concurrent": 1}`

func budgets(entries string) string { return `{"budgets": {` + entries + `}}` }

func TestBudgetChangesNameTheirFields(t *testing.T) {
	c := start(t)
	c.Call(201, put, "/v1/budgets/b", oneReport)
	for _, tt := range [][2]string{
		{oneReport, "[owner]"},
		{`{"match": {"tags": {"action": "export"}}, "max_concurrent": 1, "mode": "enforce"}`, "[match mode]"},
		{`{"match": {"tags": {"action": "export"}}, "max_duration": "36h", "mode": "enforce"}`, "[max_concurrent max_duration]"},
	} {
		c.applies("", budgets(`"b": `+tt[0]), "update budget b"+tt[1])
		before := c.state()
		c.applies("", budgets(`"b": `+tt[0]), "unchanged budget b")
		c.applies("", budgets(`"b": `+c.Call(200, get, "/v1/budgets/b", "").Body), "unchanged budget b")
		equal(t, "rows", c.state(), before)
	}
	c.refuses(422, "budgets.b.match: needs", "", `{"targets": {"t": `+plain+`}, "budgets": {"b": {"max_concurrent": 1}}}`)
	c.refuses(422, "budgets.b.max_concurrent: 0 is not", "", budgets(`"b": {"max_concurrent": 0}`))
}

func TestOnlyTheOwnersBudgetsAreRemoved(t *testing.T) {
	c := start(t)
	c.Call(201, put, "/v1/budgets/manual", oneReport)
	c.applies("owner=billing", budgets(`"theirs": `+oneReport+`, "moved": `+oneReport), "create budget moved, create budget theirs")
	c.refuses(409, `budgets.moved: belongs to the owner "billing"`, "", budgets(`"moved": `+oneReport))
	c.applies("take_over=true", budgets(`"moved": `+oneReport), "update budget moved[owner]")
	c.Call(200, put, "/v1/budgets/moved", oneReport)
	c.applies("", nothing, "")
	c.applies("", budgets(""), "delete budget moved")
	equal(t, "left", c.Count("select count(*) from sluice.budgets"), 2)
}
