-- Writes only a target's secrets, so that it keeps any settings of a later release.
update sluice.targets
set secret = @secret, old_secrets = coalesce(@old_secrets::jsonb, '[]'), sealed = @sealed, xid = pg_current_xact_id(),
    settings = (settings - 'sealed') || jsonb_strip_nulls(jsonb_build_object(
        'headers', @headers::jsonb,
        'tls', settings -> 'tls' || jsonb_build_object('key', nullif(@client_key, '')),
        'sealed', nullif(@sealed::text is not null, false)))
where name = @name
