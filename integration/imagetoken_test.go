package integration

import (
	"cmp"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/runeward/runeward/integration/harness"
	"github.com/runeward/runeward/integration/mock"
)

const (
	tokenPassword = "dummy-password"
	refreshToken  = "dummy-refresh"
)

// tokenFront stands before a registry as the big public ones do: it wants a token
// for the repository, lets each serve once, and redirects downloads to a store.
type tokenFront struct {
	registry     http.Handler
	realm, store string
	issued       atomic.Int32
	scopes       sync.Map // by unused token
}

func (f *tokenFront) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/token" {
		f.issue(w, r)
		return
	}
	repository, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/v2/"), "/")
	scope, _ := f.scopes.LoadAndDelete(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	switch {
	case scope != "repository:"+repository+":pull":
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm=%q,service="mock"`, f.realm))
		w.WriteHeader(http.StatusUnauthorized)
	case strings.Contains(r.URL.Path, "/blobs/"):
		http.Redirect(w, r, f.store+r.URL.Path, http.StatusTemporaryRedirect)
	default:
		f.registry.ServeHTTP(w, r)
	}
}

func (f *tokenFront) issue(w http.ResponseWriter, r *http.Request) {
	_, password, _ := r.BasicAuth()
	switch scope := r.FormValue("scope"); {
	case scope == "repository:broken:pull":
		_, _ = fmt.Fprintf(w, `{"refresh_token": %q}`, refreshToken)
	case scope == "repository:public:pull" || password == tokenPassword || r.PostFormValue("refresh_token") == refreshToken:
		token := fmt.Sprint("dummy-bearer-", f.issued.Add(1))
		f.scopes.Store(token, scope)
		_, _ = fmt.Fprintf(w, `{"token": %q}`, token)
	default:
		w.WriteHeader(http.StatusUnauthorized)
	}
}

func TestImageFromARegistryThatWantsTokens(t *testing.T) {
	d, s := memberProject(t, harness.Options{})
	registry := mock.StartImageRegistry(t, "")
	registry.Push(t, "public:1", noteImage(t, "x"))
	registry.Push(t, "private:1", mock.Image(t, v1.Config{}, mock.Layer(t, mock.File("note", "y"))))
	relay := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: registry.Address})
	store := mock.Web(t, mock.Listen(t, "tcp4", "127.0.0.1:0"), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Errorf("the store was sent a login with %s", r.URL)
		}
		relay.ServeHTTP(w, r)
	}))
	store.Start()
	start := func(realm string) *mock.ImageRegistry {
		listener := mock.Listen(t, "tcp4", "127.0.0.1:0")
		address := listener.Addr().String()
		front := &tokenFront{registry: relay, realm: cmp.Or(realm, "http://"+address+"/token"), store: strings.Replace(store.URL, "127.0.0.1", "localhost", 1)}
		mock.Web(t, listener, front).Start()
		return &mock.ImageRegistry{Address: address}
	}
	front := start("")
	pull := func(name string) harness.Result { return s.Run("images", "pull", front.Address+"/"+name) }

	pull("public:1").WantCode(0)
	pull("private:1").WantCode(1).WantStderr("docker login " + front.Address)
	s.Write("../.docker/config.json", front.Login("dummy-wrong"))
	pull("private:1").WantCode(1).WantStderr("login is missing or wrong").WantNo("dummy-wrong")
	s.Write("../.docker/config.json", front.Login(tokenPassword))
	pull("private:1").WantCode(0)
	s.Write("../.docker/config.json", fmt.Sprintf(`{"auths": {%q: {"identitytoken": %q}}}`, front.Address, refreshToken))
	pull("private:1").WantCode(0)
	pull("broken:1").WantCode(1).WantStderr("without a token").WantNo(refreshToken)
	s.Run("images", "pull", start(store.URL+"/token").Address+"/public:1").WantCode(1).WantStderr("token service", "own address and port")

	wantStoredLayers(t, d, s, 2)
	for _, secret := range []string{tokenPassword, refreshToken, "dummy-bearer"} {
		wantEqual(t, secret+" is stored", storedAnywhere(d.StateDir, secret), false)
	}
}
