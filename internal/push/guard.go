package push

import (
	"fmt"
	"net/netip"
	"slices"
	"syscall"
)

// special holds the blocks of IANA's special-purpose registries, and others
// where no public server lives. IPv6 outside globalUnicast needs no entry.
var special = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),         // this network
	netip.MustParsePrefix("10.0.0.0/8"),        // private
	netip.MustParsePrefix("100.64.0.0/10"),     // carrier-grade NAT
	netip.MustParsePrefix("127.0.0.0/8"),       // loopback
	netip.MustParsePrefix("168.63.129.16/32"),  // Azure's host agent
	netip.MustParsePrefix("169.254.0.0/16"),    // link-local, and cloud metadata
	netip.MustParsePrefix("172.16.0.0/12"),     // private
	netip.MustParsePrefix("192.0.0.0/24"),      // protocol assignments
	netip.MustParsePrefix("192.0.2.0/24"),      // documentation
	netip.MustParsePrefix("192.31.196.0/24"),   // AS112
	netip.MustParsePrefix("192.52.193.0/24"),   // multicast tunnelling
	netip.MustParsePrefix("192.88.99.0/24"),    // 6to4 relays
	netip.MustParsePrefix("192.168.0.0/16"),    // private
	netip.MustParsePrefix("192.175.48.0/24"),   // AS112
	netip.MustParsePrefix("198.18.0.0/15"),     // benchmarking
	netip.MustParsePrefix("198.51.100.0/24"),   // documentation
	netip.MustParsePrefix("203.0.113.0/24"),    // documentation
	netip.MustParsePrefix("224.0.0.0/4"),       // multicast
	netip.MustParsePrefix("240.0.0.0/4"),       // reserved, and broadcast
	netip.MustParsePrefix("2001::/23"),         // protocol assignments, and Teredo
	netip.MustParsePrefix("2001:db8::/32"),     // documentation
	netip.MustParsePrefix("2620:4f:8000::/48"), // AS112
	netip.MustParsePrefix("3fff::/20"),         // documentation
}

var (
	globalUnicast = netip.MustParsePrefix("2000::/3")
	nat64         = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour     = netip.MustParsePrefix("2002::/16")
)

// guard decides which addresses may be dialled.
type guard struct {
	allow []netip.Prefix
	// publicOnly says why allow is empty, for the refusal to explain.
	publicOnly bool
	// inClear refuses public addresses, for a request that has a bearer token and no TLS.
	inClear bool
}

// control is a net.Dialer's Control. It sees each address after the name is
// resolved and before a packet is sent, so DNS can't change it after the check.
func (g guard) control(_, address string, _ syscall.RawConn) error {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	if !g.permits(to.Addr()) {
		return &refusedError{addr: to.Addr(), publicOnly: g.publicOnly}
	}
	if g.inClear && !within(g.allow, to.Addr().WithZone("").Unmap()) {
		return &refusedError{inClear: true}
	}
	return nil
}

func (g guard) permits(addr netip.Addr) bool {
	// No prefix contains an address with a zone, nor an IPv4 prefix a mapped one.
	addr = addr.WithZone("").Unmap()
	return isPublic(addr) || within(g.allow, addr)
}

// isPublic judges a NAT64 or 6to4 address by the IPv4 address that it leads to.
func isPublic(addr netip.Addr) bool {
	b := addr.As16()
	switch {
	case nat64.Contains(addr):
		addr = netip.AddrFrom4([4]byte(b[12:]))
	case sixToFour.Contains(addr):
		addr = netip.AddrFrom4([4]byte(b[2:6]))
	}
	return (addr.Is4() || globalUnicast.Contains(addr)) && !within(special, addr)
}

func within(networks []netip.Prefix, addr netip.Addr) bool {
	return slices.ContainsFunc(networks, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// refusedError is the guard's refusal of an address.
type refusedError struct {
	addr                netip.Addr
	publicOnly, inClear bool
}

func (e *refusedError) Error() string {
	if e.inClear {
		return "an identity token is not sent unencrypted to a public address; begin the URL with https://"
	}
	if e.publicOnly {
		return fmt.Sprintf("%s is not a public address, and the target is public_only", e.addr)
	}
	return fmt.Sprintf("%s is not a public address; to allow it, add its network to SLUICE_ALLOW_NETWORKS", e.addr)
}
