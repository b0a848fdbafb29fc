package hostname

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/runeward/runeward/client/api"
)

func TestEqualHostsGetOneSpelling(t *testing.T) {
	longest := strings.Repeat(strings.Repeat("a", 63)+".", 3) + strings.Repeat("a", 61)
	for want, spellings := range map[string][]string{
		"ok.test":            {"OK.Test", "ok.test."},
		"_srv.xn--p1ai.test": {"_SRV.XN--P1AI.test"},
		"1.2.3.4.test":       {},
		"3com":               {},
		"11.0.0.2":           {"11.0.0.2.", "::ffff:11.0.0.2", "[::FFFF:b00:2]"},
		"2001:db8::1":        {"[2001:DB8:0:0::0001]"},
		longest:              {longest + "."},
	} {
		for _, spelling := range append(spellings, want) {
			if got, err := Normalize(spelling); got != want || err != nil {
				t.Errorf("%q: got %q, %v; want %q", spelling, got, err, want)
			}
		}
	}
}

func TestMalformedHostsAreRefused(t *testing.T) {
	for _, host := range []string{
		"", ".", "ok.test..", ".ok.test", "ok..test", "-ok.test", "ok.test\x00.no.test", "ok.test\n", "\x1b[2J", " ok.test",
		"ok.test:80", "http://ok.test", "*.test", "a@ok.test", "o\u212a.test", "bücher.test", "\xff.test",
		strings.Repeat("a", 64) + ".test", strings.Repeat("a.", 126) + "aa", strings.Repeat("a", 1<<20),
		"127.1", "2130706433", "0x7F000001", "0177.0.0.1", "1.2.3.04", "1.2.3.256", "1.2.3.4.5", "1.2.3.0x", "ok.1",
		"[11.0.0.2]", "[ok.test]", "[::1", "fe80::1%eth0", "[]",
	} {
		got, err := Normalize(host)
		if !api.IsKind(err, api.KindRequest) {
			t.Errorf("%.40q: got %q, %v", host, got, err)
		} else if text := err.Error(); len(text) > 200 || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Errorf("%.40q: the error is not short plain text: %q", host, text)
		}
	}
}

func TestReach(t *testing.T) {
	own := []netip.Addr{netip.MustParseAddr("11.0.0.1"), netip.MustParseAddr("2a00::1")}
	for want, addresses := range map[Reach]string{
		Public: "11.0.0.2 172.32.0.1 100.128.0.1 2a00::2 ::ffff:11.0.0.2 64:ff9b::11.0.0.2 2002:b00:2::1",
		Private: "127.0.0.2 10.1.2.3 172.31.0.1 192.168.0.1 100.64.0.1 198.19.0.1 203.0.113.1 240.0.0.1 ::1 fc00::1 fec0::1 2001::1 " +
			"11.0.0.1 2a00::1 64:ff9b::11.0.0.1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1::",
		Forbidden: "0.0.0.0 169.254.7.7 224.0.0.1 255.255.255.255 :: fe80::1%lo ff02::1 ::ffff:169.254.7.7 64:ff9b::169.254.7.7 2002:a9fe:707::",
	} {
		for text := range strings.FieldsSeq(addresses) {
			address := netip.MustParseAddr(text)
			if got := ReachOf(address, own); got != want {
				t.Errorf("%s: got reach %d, want %d", text, got, want)
			}
			if address.Is4() && within(NonPublicIPv4(), address) != (ReachOf(address, nil) != Public) {
				t.Errorf("%s: NonPublicIPv4 disagrees", text)
			}
		}
	}
}
