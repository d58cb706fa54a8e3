-- Writes a target whole. @retiring can end a retirement, but not begin one.
update sluice.targets
set settings = @settings, secret = @secret, old_secrets = coalesce(@old_secrets::jsonb, '[]'), sealed = @sealed, spent_secrets = @spent,
    paused = @paused, deleted = @deleted, last_orphan = @last_orphan, clearings = @clearings,
    disabled = nullif(@disabled, ''), cleared_at = case when clearings = @clearings then cleared_at else now() end,
    owner = nullif(@owner, ''), retired_at = case when @retiring then retired_at end,
    spelling = nullif(@spelling, ''), url_login = @login_from_url, xid = pg_current_xact_id()
where name = @name
