package sql_test

import (
	"crypto/rand"
	"strings"
	"testing"
)

// connectAsRole connects as a new role that has the documented grants, and a schema "own" to make things in.
func (a application) connectAsRole() caller {
	a.t.Helper()
	return a.connect(strings.ReplaceAll(`
		create role app;
		create schema own authorization app;
		grant usage on schema sluice to app;
		grant execute on function sluice.enqueue to app;
		set session authorization app`, "app", "app_"+rand.Text()))
}

func TestRoleWithUsageAndExecuteCanEnqueueAndNothingElse(t *testing.T) {
	t.Parallel()
	a := newApplication(t)
	c := a.connectAsRole()
	c.enqueue(`'email', '{}', idempotency_key => 'k', headers => '{"A": "b"}'`)
	c.enqueue(`url => 'http://[2001:db8::1]/'`)
	a.wantJobs(2)

	c.fails("select secret from sluice.targets", "42501", "permission denied")
	c.fails("select sluice.free_keys('{1}')", "42501", "permission denied")
	allowed := c.text(`
		select string_agg(name, ' ') from (
			select proname::text from pg_proc where pronamespace = 'sluice'::regnamespace and has_function_privilege(oid, 'execute')
			union all
			select relname from pg_class where relnamespace = 'sluice'::regnamespace and case relkind
				when 'S' then has_sequence_privilege(oid, 'usage, select, update')
				else has_table_privilege(oid, 'select, insert, update, delete, truncate, references, trigger')
			end
		) allowed (name)`)
	if allowed != "enqueue" {
		t.Errorf("the role may use: %s", allowed)
	}

	a.connect("revoke execute on function sluice.enqueue from " + c.text("select current_user::text"))
	c.fails("select sluice.enqueue('email')", "42501", "permission denied")
}

func TestEnqueueRunsNoneOfTheCallersCode(t *testing.T) {
	t.Parallel()
	a := newApplication(t)
	c := a.connectAsRole()
	c.run(`
		create function own.trap() returns text language plpgsql as $$ begin raise 'the caller''s code ran as %', current_user; end $$;
		create function own.lower(text) returns text return own.trap();
		create function own.convert_to(text, name) returns bytea return own.trap()::bytea;
		create function own.clock_timestamp() returns timestamptz return own.trap()::timestamptz;
		create function own.gen_random_uuid() returns uuid return own.trap()::uuid;
		create function own.encode(bytea, text) returns text return own.trap();
		create function own.equal(text, text) returns boolean return own.trap()::boolean;
		create operator own.= (function = own.equal, leftarg = text, rightarg = text);
		create type own.mood as enum ('1');
		create function own.mood_text(own.mood) returns text return own.trap();
		create cast (own.mood as text) with function own.mood_text;
		create domain pg_temp.json as text check (own.trap() is null);
		create domain pg_temp.bytea as text check (own.trap() is null);
		create domain pg_temp.text as pg_catalog.text check (own.trap() is null);
		set search_path = pg_temp, own, pg_catalog`)
	first := c.enqueue(`'EMAIL', '[1]', idempotency_key => 'k', headers => '{"A": "b"}'`)
	if again := c.enqueue(`'email', '[1]', idempotency_key => 'k'`); again != first {
		t.Errorf("a repeat of %s got %s", first, again)
	}
	a.wantBody(first, "[1]", "application/json")
	c.fails(`select sluice.enqueue('email', '1'::own.mood)`, "22023", "body: is of type own.mood")
}

func TestEnqueueIgnoresTheSessionsSettings(t *testing.T) {
	t.Parallel()
	a := newApplication(t)
	c := a.connect(`set search_path = ''; set standard_conforming_strings = off; set array_nulls = off;
		set transform_null_equals = on; set datestyle = german; set intervalstyle = sql_standard; set bytea_output = escape`)
	a.wantBody(c.enqueue(`url => 'http://[::ffff:192.0.2.1]/a', body => '"é"', headers => '{"A": "b"}', delay => '1 day'`),
		`"é"`, "application/json")
	c.fails(`select sluice.enqueue(url => 'http://a/' || chr(9) || 'b')`, "22023", "url: has a control character")
	c.fails(`select sluice.enqueue()`, "22023", "target, url: give one of them")
}
