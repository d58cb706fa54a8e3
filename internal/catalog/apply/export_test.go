package apply

import (
	"context"

	"github.com/jackc/pgx/v5/pgxpool"
)

// Sweeper returns one dispatcher's sweep, to be run by hand.
func Sweeper(pool *pgxpool.Pool) func(context.Context) error { return (&sweeper{pool: pool}).sweep }

var Erase = erase
