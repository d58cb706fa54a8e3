package console

import (
	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/base/problem"
	"github.com/sluice/sluice/internal/catalog/target"
)

// nameAfter returns the name after which a page of targets, schedules or budgets begins.
func nameAfter(c echo.Context) (string, error) {
	if after := c.QueryParam("after"); after != "" {
		return target.ParseName(after)
	}
	return "", nil
}

// paging is the links at the end of a list. First is empty on the first page, and Next on the last.
type paging struct{ First, Next string }

// pagingBy is for a list that goes on from a parameter. next is its value for the next page, or empty.
func pagingBy(c echo.Context, parameter, next string) (p paging) {
	if c.QueryParam(parameter) != "" {
		p.First = withQuery(c.Request().URL, noticeKey, "", parameter, "")
	}
	if next != "" {
		p.Next = withQuery(c.Request().URL, noticeKey, "", parameter, next)
	}
	return p
}

// pageOf cuts things, of which up to limit+1 were read, to one page.
func pageOf[T any](c echo.Context, things []T, limit int, name func(T) string) ([]T, paging) {
	if len(things) <= limit {
		return things, pagingBy(c, "after", "")
	}
	return things[:limit], pagingBy(c, "after", name(things[limit-1]))
}

var errBadPage = problem.Invalid.Errorf("this address is not that of a page of the list; press Filter for the first")
