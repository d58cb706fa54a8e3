select coalesce(action, ''), reason, coalesce(result, ''), clock_timestamp()
from sluice.govern($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)
