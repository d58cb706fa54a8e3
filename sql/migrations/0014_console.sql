-- What the console keeps. Only someone who has signed in can add a row to either table.

-- Sessions that were signed out of. A row is kept until its session would have ended anyway.
create table sluice.sign_outs (
    session text collate "C" primary key,
    ends_at timestamptz not null
);
create index sign_outs_by_end on sluice.sign_outs (ends_at);

-- The forms that were sent in the last day, so that one sent twice acts once.
create table sluice.form_receipts (
    id       bytea primary key,
    at       timestamptz not null default now(),
    -- The page that follows, and what it says. Both are null until the form has acted.
    leads_to text,
    notice   text
);
create index form_receipts_by_time on sluice.form_receipts (at);
