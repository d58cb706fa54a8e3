-- Targets as they are stored. The caller goes on with their status.
select name, settings, secret, old_secrets, sealed, paused, coalesce(disabled, ''), deleted, last_orphan, clearings,
    coalesce(owner, ''), retired_at is not null, coalesce(spelling, ''), url_login, spent_secrets,
