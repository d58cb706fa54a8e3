-- Gives governor $1 the term for $2 from now, unless another holds it. Of two that race, the second finds its version gone.
update sluice.governor
set version = default, holder = $1, role = current_user, expires_at = clock_timestamp() + $2::interval
where version = (select version from sluice.governor order by version desc limit 1)
  and (holder = $1 or expires_at <= clock_timestamp())
