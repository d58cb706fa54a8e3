// Package kinds lists every kind of thing that users declare. Each gets its routes, OpenAPI, section of a document and commands.
package kinds

import (
	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/catalog/schedule"
	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/dbwatch/governor"
)

// All has each kind after those that it can name.
var All = []*catalog.Kind{target.Kind, schedule.Kind, governor.Kind}
