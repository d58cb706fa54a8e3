package api

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/access/audit"
	"github.com/sluice/sluice/internal/wire"
)

type auditPage struct {
	audit.Filter
	limit  int
	cursor audit.Cursor
}

var auditPageFields = wire.Within(audit.FilterFields, func(p *auditPage) *audit.Filter { return &p.Filter }).With(pageFields(
	func(p *auditPage) *int { return &p.limit },
	wire.Into(audit.ReadCursor, func(p *auditPage) *audit.Cursor { return &p.cursor }),
)...)

func (s *Server) auditRoutes() {
	s.handle(wire.Route{
		Method: http.MethodGet, Path: "/v1/audit", ID: "listAudit", Tag: "Operations", Summary: "List who did what, newest first",
		Query: auditPageFields.Params(), Answers: wire.OK("A page.", wire.Page(wire.Of[audit.Entry]().Named("AuditEntry")).Named("AuditList")),
	}, access.Administer, s.listAudit)
}

func (s *Server) listAudit(c echo.Context) error {
	p := auditPage{limit: defaultPage}
	if err := readParams(c, auditPageFields, &p); err != nil {
		return err
	}
	ctx, cancel := dbContext(c)
	defer cancel()
	entries, next, err := audit.List(ctx, s.Pool, callerOf(c), p.Filter, p.cursor, p.limit)
	if err != nil {
		return err
	}
	return reply(c, http.StatusOK, pageOf(entries, next))
}
