package web

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func open(links *Links, link string) (token string) {
	_, code, _ := strings.Cut(link, "#code=")
	request, response := httptest.NewRequest(http.MethodPost, "/dashboard/session", nil), httptest.NewRecorder()
	request.Header.Set("Authorization", "Bearer "+code)
	Handler(links).ServeHTTP(response, request)
	var body struct{ Token string }
	_ = json.NewDecoder(response.Body).Decode(&body)
	return body.Token
}

func TestLinksAndSessionsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		links := new(Links)
		admits := func(token string) bool {
			_, err := links.Authenticate(t.Context(), token)
			return err == nil
		}
		first, late := links.New(""), links.New("")
		if admits("") || admits(strings.TrimPrefix(first, "/#code=")) {
			t.Error("what is no token was admitted")
		}
		token := open(links, first)
		if open(links, first) != "" || open(links, "#code="+token) != "" {
			t.Error("a used link, or a token, started a session")
		}
		time.Sleep(LinkLife)
		if open(links, late) != "" {
			t.Error("an old link started a session")
		}
		if !admits(token) {
			t.Error("the session was not admitted")
		}
		time.Sleep(SessionLife)
		if admits(token) {
			t.Error("an old session was admitted")
		}
	})
}
