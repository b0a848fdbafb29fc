package sink

import (
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const (
	fileVariable    = "RUNEWARD_AUDIT_FILE"
	webhookVariable = "RUNEWARD_AUDIT_WEBHOOK_URL"
	headerVariable  = "RUNEWARD_AUDIT_WEBHOOK_HEADER"
	otlpVariable    = "RUNEWARD_AUDIT_OTLP_ENDPOINT"
	signVariable    = "RUNEWARD_LEDGER_SIGN"
)

// Configured reads the daemon's audit settings. No error repeats a URL or a header, which may hold a secret.
func Configured(getenv func(string) string) (destinations []Destination, _ error) {
	setting := func(name string) string { return strings.TrimSpace(getenv(name)) }
	if sign := setting(signVariable); !slices.Contains([]string{"", "on", "1", "true", "yes"}, strings.ToLower(sign)) {
		return nil, fmt.Errorf("%s is %q, but signing cannot be turned off: no action runs without its signed record; unset it", signVariable, sign)
	}
	if path := setting(fileVariable); path != "" {
		path, err := filepath.Abs(path)
		if err == nil {
			err = logFile(path).probe()
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w; name a regular file in a directory that exists", fileVariable, err)
		}
		destinations = append(destinations, Destination{"file", fileVariable, logFile(path).deliver})
	}
	if address, header := setting(webhookVariable), setting(headerVariable); address != "" {
		hook, err := newEndpoint(webhookVariable, address)
		if err == nil && header != "" {
			err = hook.addHeader(header)
		}
		if err != nil {
			return nil, err
		}
		destinations = append(destinations, Destination{"webhook", webhookVariable, hook.postEach})
	} else if header != "" {
		return nil, fmt.Errorf("%s is set and %s is not; set both or neither", headerVariable, webhookVariable)
	}
	if address := setting(otlpVariable); address != "" {
		collector, err := newEndpoint(otlpVariable, address)
		if err != nil {
			return nil, err
		}
		if !strings.HasSuffix(collector.url.Path, logsPath) {
			collector.url = collector.url.JoinPath(logsPath)
		}
		destinations = append(destinations, Destination{"otlp", otlpVariable, collector.postLogs})
	}
	return destinations, nil
}

func newEndpoint(variable, address string) (*endpoint, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return nil, fmt.Errorf("%s is not a URL; write it as https://HOST/PATH or http://HOST/PATH", variable)
	}
	return &endpoint{url: parsed, header: http.Header{"Content-Type": {"application/json"}}}, nil
}

func (e *endpoint) addHeader(line string) error {
	name, value, _ := strings.Cut(line, ":")
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	if value == "" || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
		return fmt.Errorf("%s is not one header; write it as \"Name: value\"", headerVariable)
	}
	e.header.Set(name, value)
	return nil
}
