-- One label of a host name, in the encoding of RFC 3492.
create or replace function sluice.punycode(label text) returns text
language plpgsql immutable as $$
declare
    digits constant text := 'abcdefghijklmnopqrstuvwxyz0123456789';
    points constant integer[] := array(select ascii(c) from string_to_table(label, null) c);
    result    text := regexp_replace(label, '[^\u0001-\u007f]', '', 'g');
    basic constant integer := length(result);
    handled   integer := basic;
    previous  integer := 127;
    bias      integer := 72;
    delta     integer := 0;
    wanted    integer;
    point     integer;
    rest      integer;
    threshold integer;
    k         integer;
begin
    if basic = length(label) then
        return label;
    end if;
    result := 'xn--' || result || case when basic > 0 then '-' else '' end;
    for wanted in select distinct p from unnest(points) p where p > 127 order by p loop
        delta := delta + (wanted - previous - 1) * (handled + 1);
        foreach point in array points loop
            delta := delta + (point < wanted)::integer;
            continue when point <> wanted;
            rest := delta;
            k := 36;
            loop
                threshold := least(26, greatest(1, k - bias));
                exit when rest < threshold;
                result := result || substr(digits, 1 + threshold + (rest - threshold) % (36 - threshold), 1);
                rest := (rest - threshold) / (36 - threshold);
                k := k + 36;
            end loop;
            result := result || substr(digits, 1 + rest, 1);

            delta := delta / case when handled = basic then 700 else 2 end;
            handled := handled + 1;
            delta := delta + delta / handled;
            k := 0;
            while delta > 455 loop
                delta := delta / 35;
                k := k + 36;
            end loop;
            bias := k + 36 * delta / (delta + 38);
            delta := 0;
        end loop;
        delta := delta + 1;
        previous := wanted;
    end loop;
    return result;
end $$;
