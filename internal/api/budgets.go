package api

import (
	"context"
	"math"
	"net/http"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/base/input"
	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/db"
	"github.com/sluice/sluice/internal/dbwatch/governor"
)

func (s *Server) budgetRoutes() {
	s.route(http.MethodGet, "/v1/budgets", admin, s.listBudgets)
	s.route(http.MethodGet, "/v1/budgets/:name", admin, onName(s.getBudget))
	s.route(http.MethodPut, "/v1/budgets/:name", admin, onName(s.putBudget))
	s.route(http.MethodDelete, "/v1/budgets/:name", admin, onName(s.deleteBudget))
	s.route(http.MethodGet, "/v1/budgets/:name/actions", admin, s.listBudgetActions)
}

func (s *Server) getBudget(c echo.Context, name string) error {
	ctx, cancel := dbContext(c)
	defer cancel()
	found, err := governor.Get(ctx, s.Pool, name)
	if err != nil {
		return err
	}
	setETag(c, found.Version)
	return c.JSON(http.StatusOK, found)
}

func (s *Server) putBudget(c echo.Context, name string) error {
	var before, after *governor.Budget
	err := s.withJSON(c, settingsLimit, func(body []byte) error {
		fields, blank, err := input.Object(body)
		if err != nil {
			return err
		}
		if blank {
			return problem.Unreadable.Errorf(`the request body is empty; send a budget such as {"match": {"role": "reports"}, "max_concurrent": 1}`)
		}
		ctx, cancel := dbContext(c)
		defer cancel()
		return db.Interact(ctx, s.Pool, func(tx pgx.Tx) (err error) {
			before, after, err = governor.Put(ctx, tx, name, fields, "", termsOf(c))
			return err
		})
	})
	if err != nil {
		return err
	}
	setETag(c, after.Version)
	if before == nil {
		return c.JSON(http.StatusCreated, after)
	}
	return c.JSON(http.StatusOK, after)
}

func (s *Server) deleteBudget(c echo.Context, name string) error {
	err := s.actWithoutOptions(c, func(ctx context.Context, tx pgx.Tx) error { return governor.Delete(ctx, tx, name, termsOf(c)) })
	if err != nil {
		return err
	}
	return c.NoContent(http.StatusNoContent)
}

func (s *Server) listBudgets(c echo.Context) error {
	p := page{limit: defaultPage}
	if err := readQuery(c, namePageFields, &p); err != nil {
		return err
	}
	ctx, cancel := dbContext(c)
	defer cancel()
	budgets, err := governor.List(ctx, s.Pool, p.after, p.limit+1)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, byName(budgets, p.limit, func(b *governor.Budget) (string, *governor.Budget) { return b.Name, b }))
}

type budgetActionsPage struct {
	limit  int
	before int64
}

var budgetActionsFields = input.Fields[budgetActionsPage]{
	"limit": func(p *budgetActionsPage, v input.Value) error { return readLimit(&p.limit, v) },
	"cursor": func(p *budgetActionsPage, v input.Value) (err error) {
		if len(v.Raw()) == 0 {
			return nil
		}
		if p.before, err = strconv.ParseInt(string(v.Raw()), 10, 64); err != nil || p.before < 1 {
			return v.Errorf(`is not the "next" of an earlier answer`)
		}
		return nil
	},
}

func (s *Server) listBudgetActions(c echo.Context) error {
	name, err := target.ParsePlainName(param(c, "name"))
	if err != nil {
		return err
	}
	p := budgetActionsPage{defaultPage, math.MaxInt64}
	if err := readQuery(c, budgetActionsFields, &p); err != nil {
		return err
	}
	ctx, cancel := dbContext(c)
	defer cancel()
	actions, err := governor.Actions(ctx, s.Pool, name, p.before, p.limit+1)
	if err != nil {
		return err
	}
	answer := list[governor.Action]{Items: actions}
	if len(actions) > p.limit {
		answer.Items, answer.Next = actions[:p.limit], new(strconv.FormatInt(actions[p.limit-1].Number, 10))
	}
	return c.JSON(http.StatusOK, answer)
}
