package auth

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/runeward/runeward/client/api"
)

const issuerPatience = 15 * time.Second

// IsLoopback reports whether a host, given without a port, is this machine by its very name.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// CheckURL refuses an address at which others could read or change what is sent.
func CheckURL(text string) error {
	parsed, err := url.Parse(text)
	if err != nil || parsed.Host == "" || parsed.Scheme != "https" && (parsed.Scheme != "http" || !IsLoopback(parsed.Hostname())) {
		return api.Errorf(api.KindRequest, "%.200q is not an https URL", text).WithFix("use https; plain http is for loopback alone")
	}
	return nil
}

// issuerClient holds discovered addresses and redirects to [CheckURL] too.
func issuerClient() *http.Client {
	return &http.Client{Transport: protectedTransport{}, Timeout: issuerPatience}
}

type protectedTransport struct{}

func (protectedTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := CheckURL(request.URL.String()); err != nil {
		return nil, err
	}
	return http.DefaultTransport.RoundTrip(request)
}
