package push

import (
	"net/netip"
	"strings"
	"testing"
)

func wantPermits(t *testing.T, g guard, want bool, addresses string) {
	t.Helper()
	for address := range strings.FieldsSeq(addresses) {
		if got := g.permits(netip.MustParseAddr(address)); got != want {
			t.Errorf("permits(%s) = %t, want %t", address, got, want)
		}
	}
}

func TestGuardRefusesWhatIsNotPublic(t *testing.T) {
	wantPermits(t, guard{}, false, `
		0.0.0.0 0.255.255.255  10.0.0.0 10.255.255.255  100.64.0.0 100.127.255.255
		127.0.0.1 127.255.255.255  168.63.129.16  169.254.0.0 169.254.169.254  172.16.0.0 172.31.255.255
		192.0.0.0 192.0.0.255  192.0.2.1  192.31.196.1  192.52.193.1  192.88.99.1
		192.168.0.0 192.168.255.255  192.175.48.1  198.18.0.0 198.19.255.255  198.51.100.1  203.0.113.1
		224.0.0.0 239.255.255.255  240.0.0.0 255.255.255.255

		:: ::1  100::1 100:0:0:1::1  2001::1 2001:2::1 2001:1ff:ffff::1  2001:db8::1  2620:4f:8000::1
		3fff::1 3fff:fff::1  5f00::1  fc00::1 fd00:ec2::254  fe80::1  fec0::1  ff02::1

		::ffff:127.0.0.1 ::ffff:169.254.169.254  ::127.0.0.1 ::8.8.8.8  ::ffff:0:10.0.0.1
		64:ff9b::127.0.0.1 64:ff9b::10.0.0.1  64:ff9b:1::8.8.8.8  2002:7f00:1:: 2002:a9fe:a9fe::1

		fe80::1%eth0 ::1%lo 2001:db8::1%1 ::ffff:10.0.0.1%1 64:ff9b::10.0.0.1%1 2002:a00:1::%1`)
}

func TestGuardPermitsWhatIsPublic(t *testing.T) {
	wantPermits(t, guard{}, true, `
		1.0.0.0  9.255.255.255 11.0.0.0  100.63.255.255 100.128.0.0  126.255.255.255 128.0.0.0
		169.253.255.255 169.255.0.0  172.15.255.255 172.32.0.0  192.0.1.0 192.0.3.0
		192.167.255.255 192.169.0.0  198.17.255.255 198.20.0.0  223.255.255.255
		2001:200::1 2001:db9::1 2606:4700::1111 3fff:1000::1
		::ffff:8.8.8.8 64:ff9b::8.8.8.8 2002:808:808::1`)
}

func TestGuardPermitsOnlyTheListedNetworks(t *testing.T) {
	g := guard{allow: []netip.Prefix{netip.MustParsePrefix("10.1.0.0/16"), netip.MustParsePrefix("fe80::/64")}}
	wantPermits(t, g, true, "10.1.2.3 ::ffff:10.1.2.3 fe80::1 fe80::1%eth0 8.8.8.8")
	wantPermits(t, g, false, "10.2.0.0 127.0.0.1 fd00::1 64:ff9b::10.1.2.3")
}

func TestGuardRefusesTheDial(t *testing.T) {
	eachProtocol(t, func(t *testing.T, _ *Client, protocol string) {
		c := newClientAllowing(t)
		dials := countDials(c, nil)
		s := serve(t, c, protocol, status(200))
		urls := []string{s.URL, byName(s.URL), strings.Replace(s.URL, "127.0.0.1", "[::ffff:127.0.0.1]", 1)}
		for _, url := range urls {
			res := c.Do(t.Context(), post(url))
			wantResult(t, res, 0, "127.0.0.1 is not a public address; to allow it, add its network to SLUICE_ALLOW_NETWORKS")
			wantVerdict(t, res, Retry)
		}
		wantCount(t, "dials", dials, int32(len(urls)))
		wantCount(t, "connections", &s.conns, 0)
	})
}

func TestPublicOnlyDoesNotBorrowAConnection(t *testing.T) {
	eachProtocol(t, func(t *testing.T, c *Client, protocol string) {
		s := serve(t, c, protocol, status(200))
		r := post(s.URL)
		wantResult(t, c.Do(t.Context(), r), 200, "")
		r.PublicOnly = true
		wantResult(t, c.Do(t.Context(), r), 0, "127.0.0.1 is not a public address, and the target is public_only")
		wantCount(t, "requests", &s.requests, 1)
	})
}

func TestABearerTokenWithoutTLSGoesOnlyToListedNetworks(t *testing.T) {
	c := newClient(t)
	r := post(serve(t, c, "http", status(200)).URL)
	r.Bearer = true
	wantResult(t, c.Do(t.Context(), r), 200, "")
	for scheme, refused := range map[string]bool{"http": true, "https": false} {
		d, err := c.dialerFor(r, scheme)
		if err != nil {
			t.Fatal(err)
		}
		// Control only judges the address, and opens nothing.
		if err := d.tcp.Control("tcp", "1.0.0.0:80", nil); (err != nil) != refused {
			t.Errorf("a public address over %s: %v", scheme, err)
		}
	}
	r.PublicOnly = true
	wantResult(t, c.Do(t.Context(), r), 0, "begin the URL with https://")
}
