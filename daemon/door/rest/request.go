package rest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/runeward/runeward/client/api"
	"github.com/runeward/runeward/daemon/door/control"
)

const (
	maxBody = api.MaxCallBytes
	// patience bounds a body's arrival and each write, so that a stalled client gives its place in a lane back.
	patience = 5 * time.Minute
)

// request is one exchange. As a writer, it takes the body of a raw response.
type request struct {
	*http.Request
	response http.ResponseWriter
	door     *door
	id       string
	caller   *control.Caller // nil on a route for anyone
	status   int             // of success; a handler may change it
	media    string
	begun    bool
}

// task is the Citadel that the path names.
func (r *request) task() api.TaskRef { return control.Ref(r.PathValue("id")) }

func (r *request) query(name string) string { return r.URL.Query().Get(name) }

// number reads a query parameter, which is zero if absent.
func (r *request) number(name string) (int64, error) { return parseNumber(name, r.query(name)) }

func parseNumber(name, text string) (int64, error) {
	if text == "" {
		return 0, nil
	}
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil || number < 0 {
		return 0, api.Errorf(api.KindRequest, "%s is %.40q", name, text).WithFix("give a whole number, from 0")
	}
	return number, nil
}

func (r *request) decode(into any) error {
	if r.ContentLength == 0 {
		return nil
	}
	connection := http.NewResponseController(r.response)
	_ = connection.SetReadDeadline(time.Now().Add(patience))
	body, err := io.ReadAll(http.MaxBytesReader(r.response, r.Body, maxBody))
	if err == nil {
		_ = connection.SetReadDeadline(time.Time{}) // or it would end a held call
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return api.Errorf(api.KindRequest, "the body is larger than %d MiB", maxBody>>20).WithFix("send it in parts")
	} else if err != nil {
		return api.Errorf(api.KindRequest, "cannot read the body: %v", err)
	}
	if !utf8.Valid(body) || hasLoneSurrogate(body) { // the decoder would replace either without a word
		return api.Errorf(api.KindRequest, "the body is not UTF-8").WithFix(`send a binary file's content with "encoding": "base64"`)
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err = decoder.Decode(into); errors.Is(err, io.EOF) {
		return nil
	}
	if err == nil && len(bytes.TrimSpace(body[decoder.InputOffset():])) > 0 {
		err = errors.New("more follows the first value")
	}
	if err != nil {
		return api.Errorf(api.KindRequest, "invalid JSON body: %.200s", strings.TrimPrefix(err.Error(), "json: ")).
			WithFix("/v1/openapi.json lists each route's fields")
	}
	return nil
}

// hasLoneSurrogate finds an escape in JSON that stands for no character.
func hasLoneSurrogate(body []byte) bool {
	unit := func(at []byte) rune {
		if len(at) < 6 || at[0] != '\\' || at[1] != 'u' {
			return 0
		}
		value, _ := strconv.ParseUint(string(at[2:6]), 16, 16) // the decoder refuses what is not hex
		return rune(value)
	}
	for {
		at := bytes.IndexByte(body, '\\')
		if at < 0 || at+2 > len(body) {
			return false
		}
		first := unit(body[at:])
		switch {
		case !utf16.IsSurrogate(first):
			body = body[at+2:]
		case utf16.DecodeRune(first, unit(body[at+6:])) == utf8.RuneError:
			return true
		default:
			body = body[at+12:]
		}
	}
}

func (r *request) reply(status int, body any) error {
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(body); err != nil {
		return err
	}
	r.status, r.media = status, mediaJSON
	r.response.Header().Set("Content-Length", strconv.Itoa(encoded.Len()))
	_, err := r.Write(encoded.Bytes())
	return err
}

// Write sends the header with the first bytes, so that an error before them still gets its own status.
func (r *request) Write(piece []byte) (int, error) {
	if !r.begun {
		r.begun = true
		r.response.Header().Set("Content-Type", r.media)
		r.response.WriteHeader(r.status)
	}
	_ = http.NewResponseController(r.response).SetWriteDeadline(time.Now().Add(patience))
	return r.response.Write(piece)
}

func (r *request) fail(err error) {
	if r.begun || r.Context().Err() != nil {
		panic(http.ErrAbortHandler) // half a response must not look whole
	}
	if stopped, ok := errors.AsType[blockedError](err); ok {
		_ = r.reply(stopped.status(), stopped.result)
		return
	}
	failure := control.FailureOf(err, r.id)
	if named, ok := errors.AsType[codedError](err); ok {
		failure.Code = named.code
	}
	switch failure.Status {
	case http.StatusUnauthorized:
		r.response.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		r.response.Header().Set("Retry-After", "1")
	}
	_ = r.reply(failure.Status, failure)
}

// codedError has a more exact code than its kind's.
type codedError struct {
	error
	code string
}

func (e codedError) Unwrap() error { return e.error }
