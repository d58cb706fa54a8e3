// Package kinds lists every kind of thing that users declare. Each gets its routes, OpenAPI, section of a document and commands.
package kinds

import (
	"slices"

	"github.com/sluice/sluice/internal/catalog"
	"github.com/sluice/sluice/internal/catalog/schedule"
	"github.com/sluice/sluice/internal/catalog/target"
	"github.com/sluice/sluice/internal/catalog/token"
	"github.com/sluice/sluice/internal/catalog/topic"
	"github.com/sluice/sluice/internal/dbwatch/governor"
)

// All has each kind that a document can declare, after those that it can name.
var All = []*catalog.Kind{topic.Kind, target.Kind, schedule.Kind, governor.Kind}

// Served also has those that no document can declare.
var Served = append(slices.Clip(All), token.Kind)
