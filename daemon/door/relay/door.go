package relay

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/runeward/runeward/client"
	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/door/auth"
	"github.com/runeward/runeward/daemon/door/control"
)

const maxAnswer = 16 << 20

// door is a REST door, for the length of one call.
type door struct {
	api.Remote
	ctx context.Context
}

func newDoor(ctx context.Context, remote api.Remote) (d *door, err error) {
	base, err := url.Parse(remote.Base)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" || base.User != nil || base.RawQuery+base.Fragment != "" {
		return nil, api.Errorf(api.KindRequest, "--base is not the URL of a server").WithFix("give one like https://HOST:8443")
	}
	if remote.Token == "" {
		if remote.Token, err = client.SavedToken(time.Now()); err != nil {
			return nil, err
		}
		if remote.Token != "" && auth.CheckURL(remote.Base) != nil {
			return nil, api.Errorf(api.KindRequest, "the saved login is not sent in clear to %s", base.Host).WithFix("use https, or give a token with --token")
		}
	} else if err := api.CheckToken(remote.Token); err != nil {
		return nil, api.Errorf(api.KindRequest, "%v", err).WithFix("check --token and %s", api.TokenEnv)
	}
	remote.Base = strings.TrimRight(remote.Base, "/")
	return &door{Remote: remote, ctx: ctx}, nil
}

// open returns the body of an answer that is no failure.
func (d *door) open(method, path string, body any) (io.ReadCloser, error) {
	var content []byte
	if body != nil {
		content, _ = json.Marshal(body) // plain data
	}
	request, err := http.NewRequestWithContext(d.ctx, method, d.Base+path, bytes.NewReader(content))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if d.Token != "" {
		request.Header.Set("Authorization", "Bearer "+d.Token)
	}
	// The transport follows no redirect, which could lead the token elsewhere.
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return nil, d.unreachable(err)
	}
	if response.StatusCode < http.StatusMultipleChoices {
		return response.Body, nil
	}
	defer response.Body.Close()
	var failure control.Failure
	if json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(&failure) != nil || failure.Error+failure.Reason == "" {
		return nil, d.unreachable("it answers " + response.Status)
	}
	return nil, errorOf(failure, response.Header.Get("X-Request-Id"))
}

func (d *door) call(method, path string, body, result any) error {
	answer, err := d.open(method, path, body)
	if err != nil {
		return err
	}
	defer answer.Close()
	content, err := io.ReadAll(io.LimitReader(answer, maxAnswer))
	var pending control.Failure
	if json.Unmarshal(content, &pending) == nil && pending.Pending && pending.Refusal != nil {
		return errorOf(pending, pending.Refusal.RequestID)
	}
	if err = cmp.Or(err, json.Unmarshal(content, result)); err != nil {
		return d.unreachable(err)
	}
	return nil
}

func (d *door) unreachable(why any) error {
	return api.Errorf(api.KindEnvironment, "no Runeward API answers at %s: %v", d.Base, why).
		WithFix("check --base, and that `runeward serve` runs there; SSL_CERT_FILE names a private authority")
}

// errorOf undoes [control.FailureOf].
func errorOf(failure control.Failure, requestID string) error {
	cause := &api.Error{Kind: api.KindInternal, Cause: cmp.Or(failure.Error, failure.Reason), Fix: failure.Fix, Approval: failure.ApprovalID, RequestID: requestID}
	switch {
	case failure.Code == "not_found":
		cause.Kind = api.KindNotFound
	case strings.HasSuffix(failure.Code, "_busy"):
		cause.Kind = api.KindBusy
	case failure.Refusal == nil:
	case failure.Refusal.Retryable:
		cause.Kind = api.KindCapacity
	default:
		cause.Kind = api.Kind(failure.Refusal.Reason)
	}
	return cause
}
