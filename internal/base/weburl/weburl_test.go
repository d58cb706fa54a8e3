package weburl

import (
	"errors"
	"net/http"
	"net/url"
	"testing"

	"pgregory.net/rapid"
)

func TestNormalize(t *testing.T) {
	for typed, want := range map[string]string{
		"https://example.com/hook?city=Zürich":     "https://example.com/hook?city=Z%C3%BCrich",
		"https://example.com/p/a%2fb/café":         "https://example.com/p/a%2fb/caf%C3%A9",
		`https://example.com/a b|c?q={"a":[1]}#é`:  "https://example.com/a%20b%7Cc?q=%7B%22a%22:%5B1%5D%7D#%C3%A9",
		"https://example.com/\xe9":                 "https://example.com/%E9",
		"\ufeff https://example.com/\u00a0\r\n":    "https://example.com/",
		"https://Bücher.example:8443?é":            "https://xn--bcher-kva.example:8443?%C3%A9",
		"https://bu\u0308cher。example":             "https://xn--bcher-kva.example",
		"https://b%C3%BCcher.example/":             "https://xn--bcher-kva.example/",
		"https://faß.example/":                     "https://xn--fa-hia.example/",
		"https://r3--a_b.bücher.example/":          "https://r3--a_b.xn--bcher-kva.example/",
		"http://[::1]:80/[":                        "http://[::1]:80/%5B",
		"https://@example.com/":                    "https://example.com/",
		"//bücher.example/é":                       "//xn--bcher-kva.example/%C3%A9",
		"a%2Fb/é":                                  "a%2Fb/%C3%A9",
		"a//u:p@é":                                 "a//u:p@%C3%A9",
		"?next=https://u:p@é/":                     "?next=https://u:p@%C3%A9/",
		"HTTPS://Example.COM/@me;v=1?a=1;2&b=c+d'": "HTTPS://Example.COM/@me;v=1?a=1;2&b=c+d'",
		"": "",
	} {
		if got, authorization, err := Normalize(typed); got != want || authorization != "" || err != nil {
			t.Errorf("Normalize(%q) = %q, %q, %v; want %q", typed, got, authorization, err, want)
		}
	}
}

func TestUserInfoBecomesBasicAuthentication(t *testing.T) {
	for userinfo, want := range map[string][2]string{
		"user:pw":               {"user", "pw"},
		"token":                 {"token", ""},
		":pw":                   {"", "pw"},
		"me@example.com:p@:s+é": {"me@example.com", "p@:s+é"},
		"a%40b:%2F%25":          {"a@b", "/%"},
	} {
		address, authorization, err := Normalize("https://" + userinfo + "@bücher.example/a@b")
		req := http.Request{Header: http.Header{"Authorization": {authorization}}}
		if user, password, _ := req.BasicAuth(); [2]string{user, password} != want ||
			address != "https://xn--bcher-kva.example/a@b" || err != nil {
			t.Errorf("%s: got %q, %q and %q, %v", userinfo, address, user, password, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for typed, want := range map[string]error{
		"https://example.com/a\nb":     errControl,
		"https://example.com/50%off":   errPercent,
		"https://example.com/?a=%2":    errPercent,
		"https://a%3Ab:pw@example.com": errUser,
		`https://a.example\@b.example`: errBackslash,
		"https://me:pa/ss@example.com": errPassword,
		"https://a.example／b.example":  errHost,
		"https://a.example＠b.example":  errHost,
		"https://a.example%2Fb/":       errHost,
		"https://\xff.example/":        errHost,
		"https://\u00ad/":              errHost,
	} {
		if _, _, err := Normalize(typed); !errors.Is(err, want) {
			t.Errorf("Normalize(%q) gave %v, want %v", typed, err, want)
		}
	}
}

func TestResultIsSentAsItIsAndMeansTheSame(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rest := rapid.StringMatching(`/([ -"$&-~é😀]|%2F|%c3)*x`).Draw(t, "rest")
		address, _, err := Normalize("https://example.com" + rest)
		if err != nil {
			t.Fatal(err)
		}
		parsed, err := url.Parse(address)
		if err != nil || "https://example.com"+parsed.RequestURI() != address {
			t.Fatalf("net/url makes %v of %q: %v", parsed, address, err)
		}
		sent, _ := url.PathUnescape(parsed.RequestURI())
		if meant, _ := url.PathUnescape(rest); sent != meant {
			t.Fatalf("%q means %q, want %q", address, sent, meant)
		}
		if again, _, _ := Normalize(address); again != address {
			t.Fatalf("%q became %q the second time", address, again)
		}
	})
}

func TestCleanURLCostsNoAllocation(t *testing.T) {
	if n := testing.AllocsPerRun(10, func() { _, _, _ = Normalize("https://example.com/a%2Fb?x=1") }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
