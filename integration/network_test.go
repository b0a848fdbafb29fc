package integration

// Nothing leaves unjudged, DNS queries included.

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/runeward/runeward/integration/harness"
	"github.com/runeward/runeward/integration/mock"
)

func rawRequest(address, hostHeader string) []string {
	return []string{"converse", "tcp", address + ":80", "GET / HTTP/1.1\r\nHost: " + hostHeader + "\r\n\r\n"}
}

func TestRefusalNamesHostRuleAndRemedy(t *testing.T) {
	online(t, func(t *testing.T, world *mock.Internet, s *harness.Session) {
		host := world.Host(t, "no")
		s = s.In("it's a folder")
		clients := map[string][]string{
			"80":          curl(host.URL()),
			"443":         curl("https://" + host.Name),
			mock.EchoPort: {"converse", "tcp", host.Name + ":" + mock.EchoPort, "hello\n"},
		}
		for port, client := range clients {
			contacts := host.Contacts()
			result := wantFailure(t, execute(s, client)).WantNo("timeout", "timed out").
				WantStderr("net: "+host.Name+":"+port+" · refused", "(no-rule-lets-it-pass)\n  to allow it: ")
			if host.Contacts() != contacts {
				t.Errorf("the host was reached by %v", result)
			}
			_, remedy, _ := strings.Cut(result.Stderr, "to allow it: ")
			remedy, _, _ = strings.Cut(remedy, "\n")
			s.In(s.Home).Outside(remedy)
			execute(s, client).WantCode(0).WantStderr("net: " + host.Name + ":" + port + " · tunneled (remembered-")
		}
		wantEvent(t, s, "egress", "deny", "rule", "no-rule-lets-it-pass")
		wantEvent(t, s, "egress", "allow")
		wantFailure(t, execute(s.In("../another"), clients["80"])).WantStdout("runeward rules allow " + host.Name + ":80")
	})
}

func TestNothingButAllowedTCPLeaves(t *testing.T) {
	online(t, func(t *testing.T, world *mock.Internet, s *harness.Session) {
		host := world.Host(t, "ok")
		allowHost(s, host, mock.EchoPort)
		attempts := [][]string{
			{"converse", "udp", host.Name + ":" + mock.EchoPort, "hello"},
			{"converse", "udp", host.Address + ":" + mock.EchoPort, "hello"},
			{"converse", "tcp", host.Address + ":" + mock.EchoPort, "hello\n"},
			curl(host.URL()),
		}
		for _, attempt := range attempts {
			wantFailure(t, execute(s, attempt)).WantStderr(" · refused")
		}
		wantFailure(t, execute(s, curl("http://["+host.IPv6+"]/"))).WantStderr("[" + host.IPv6 + "]:80 · refused")
		wantNoContact(t, host)
		for _, attempt := range attempts {
			directly(s, attempt).WantCode(0)
		}
		if got := host.Contacts(); got != len(attempts) {
			t.Errorf("control: the host noticed %d of %d", got, len(attempts))
		}
	})
}

func TestLookUpsStayInside(t *testing.T) {
	online(t, func(t *testing.T, world *mock.Internet, s *harness.Session) {
		host := world.Host(t, "no")
		marker := "marker." + host.Name
		world.Resolver.Add(marker, host.Address)
		execute(s, []string{"getent", "ahostsv4", marker}).WantCode(0).WantStdout("198.18.").WantNo(host.Address)
		for _, kind := range []string{"A", "AAAA", "TXT"} {
			for _, server := range []string{mock.ResolverAddress, mock.FarIPv4} {
				for _, transport := range []string{"udp", "tcp"} {
					execute(s, []string{"ask-dns", transport, server, kind, marker + "."}).WantNo(host.Address)
				}
			}
		}
		wantFailure(t, execute(s, curl(marker))).WantStderr(marker + ":80 · refused")
		if heard := world.Resolver.Heard(marker); len(heard) > 0 {
			t.Errorf("the resolver heard %q", heard)
		}

		s.Must("rules", "allow", marker+":80", "--yes")
		execute(s, curl(marker)).WantCode(0)
		if len(world.Resolver.Heard(marker)) == 0 {
			t.Error("control: the resolver did not hear of an allowed name")
		}
	})
}

// connectionLines returns the part of a report that is about the network.
func connectionLines(result harness.Result) []string {
	return regexp.MustCompile(`(?m)^(net:|  to allow it:) .*$`).FindAllString(result.Stderr, -1)
}

// sameVerdictsAsCurl checks a client that gets each of two hosts' front pages, and prints what arrives.
func sameVerdictsAsCurl(t *testing.T, client func(s *harness.Session, first, second *mock.Host) []string) {
	online(t, func(t *testing.T, world *mock.Internet, s *harness.Session) {
		allowed, refused := world.Host(t, "ok"), world.Host(t, "no")
		allowHost(s, allowed, "80")
		command := client(s, allowed, refused)
		want := connectionLines(execute(s, curl(allowed.URL(), refused.URL())))
		result := execute(s, command).WantStdout("welcome to "+allowed.Name, "Runeward refused the connection to "+refused.Name)
		if len(want) != 3 || !slices.Equal(connectionLines(result), want) {
			t.Errorf("curl got %q, unlike %v", want, result)
		}
		wantNoContact(t, refused)
	})
}

func TestRawTCPGetsCurlsVerdicts(t *testing.T) {
	sameVerdictsAsCurl(t, func(_ *harness.Session, first, second *mock.Host) []string {
		return shellScript(`"$1" "$2" "$3" "$4"; shift 4; "$@"`, append(rawRequest(first.Name, first.Name), rawRequest(second.Name, second.Name)...)...)
	})
}

func TestToolchainNodeGetsCurlsVerdicts(t *testing.T) {
	sameVerdictsAsCurl(t, func(s *harness.Session, first, second *mock.Host) []string {
		s.Write("get.mjs", "for (const url of process.argv.slice(2)) console.log(await (await fetch(url)).text())")
		return []string{"node", "get.mjs", first.URL(), second.URL()}
	})
}

func TestToolchainJavaGetsCurlsVerdicts(t *testing.T) {
	sameVerdictsAsCurl(t, func(s *harness.Session, first, second *mock.Host) []string {
		s.Write("Get.java", `import java.net.*;
class Get {
	public static void main(String[] urls) throws Exception {
		for (String url : urls) {
			var request = (HttpURLConnection) URI.create(url).toURL().openConnection();
			(request.getResponseCode() == 200 ? request.getInputStream() : request.getErrorStream()).transferTo(System.out);
		}
	}
}`)
		return []string{"java", "Get.java", first.URL(), second.URL()}
	})
}

func TestHostThatListensOnIPv4Alone(t *testing.T) {
	online(t, func(t *testing.T, world *mock.Internet, s *harness.Session) {
		// One refuses over IPv6. The other's address is nobody's, so it stays silent.
		refusing, silent := world.Host(t, "ok"), world.Host(t, "ok")
		world.Resolver.Add(refusing.Name, refusing.IPv6)
		world.Resolver.Add(silent.Name, "2a00::dead")
		for _, host := range []*mock.Host{refusing, silent} {
			allowHost(s, host, "80", "443")
			execute(s, curl(host.URL(), "https://"+host.Name)).WantCode(0).WantStdout("welcome").WantNo("refused", "unreachable")
		}
	})
}

func TestEqualNamesGetEqualVerdicts(t *testing.T) {
	online(t, func(t *testing.T, world *mock.Internet, s *harness.Session) {
		allowed, refused := world.Host(t, "ok"), world.Host(t, "no")
		s.Must("rules", "allow", strings.ToUpper(allowed.Name)+".:80", "--yes")
		for _, spell := range []func(string) string{strings.ToLower, strings.ToUpper, func(name string) string { return name + "." }} {
			execute(s, rawRequest(spell(allowed.Name), spell(allowed.Name))).WantStdout("welcome").WantStderr("net: " + allowed.Name + ":80 · tunneled")
			execute(s, rawRequest(spell(refused.Name), spell(refused.Name))).WantStdout("403").WantStderr("net: " + refused.Name + ":80 · refused")
		}
		for _, alike := range []string{"not" + allowed.Name, "sub." + allowed.Name, allowed.Name + "." + refused.Name} {
			world.Resolver.Add(alike, refused.Address)
			wantFailure(t, execute(s, curl(alike))).WantStderr("net: " + alike + ":80 · refused")
		}
		wantNoContact(t, refused)
	})
}

func TestMalformedAndMismatchedNamesAreRefused(t *testing.T) {
	online(t, func(t *testing.T, world *mock.Internet, s *harness.Session) {
		host := world.Host(t, "ok")
		allowHost(s, host, "80", "443")
		for _, malformed := range []string{host.Name + `\000.no.test.`, `\027[2J` + host.Name + ".", host.Name + `\010.`} {
			execute(s, []string{"ask-dns", "udp", mock.FarIPv4, "A", malformed}).WantStdout("NXDOMAIN").
				WantStderr("net: (malformed):53 · refused").WantNo("\x1b", "\x00")
		}
		s.Run("rules", "allow", "\x1b"+host.Name+":80", "--yes").WantCode(1).WantNo("\x1b")

		other := "not" + host.Name
		for _, mismatched := range [][]string{
			curl("-H", "Host: "+other, host.URL()),
			curl("--connect-to", other+":443:"+host.Name+":443", "-H", "Host: "+host.Name, "https://"+other),
			curl("--request-target", "http://"+other+"/", host.URL()),
			rawRequest(host.Name, host.Name+"\x1b[2J"),
			rawRequest(host.Name, host.Name+"\r\nHost: "+other),
		} {
			execute(s, mismatched).WantStderr(" · cut").WantNo("welcome", "\x1b")
		}
		wantEvent(t, s, "egress", "deny", "outcome", "cut")
		if got := host.Requests("/"); got > 0 {
			t.Errorf("%d requests arrived", got)
		}
		execute(s, curl(host.URL(), "https://"+host.Name)).WantCode(0)
		if got := host.Requests("/"); got != 2 {
			t.Errorf("control: %d of 2 requests arrived", got)
		}
	})
}

func TestPrivateAddressNeedsAGrant(t *testing.T) {
	online(t, func(t *testing.T, world *mock.Internet, s *harness.Session) {
		public, private := world.Host(t, "ok"), world.PrivateHost(t, "intranet")
		s.Write(folderCharter, "[network]\ndefault = 'allow'\n")
		s.Must("trust")
		execute(s, curl(public.URL())).WantCode(0)
		for _, target := range []string{private.Name, private.Address} {
			wantFailure(t, execute(s, curl(target))).WantStderr("net: " + target + ":80 · private")
		}
		wantNoContact(t, private)
		allowHost(s, private, "80")
		execute(s, curl(private.URL())).WantCode(0)
	})
}
