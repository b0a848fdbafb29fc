// Package web serves the dashboard: static files that call the REST API.
//
// The page holds its token in storage that is scoped to the origin. A cookie
// would also go to the host's other ports, and one of those may be a sandbox's.
package web

import (
	"crypto/rand"
	"embed"
	"encoding/json"
	"html/template"
	"io/fs"
	"net/http"
	"strings"

	"github.com/runeward/runeward/client/api"
)

//go:embed page.html assets
var files embed.FS

// policy admits only this origin, and no markup made from strings. The nonce is for the terminal's style sheets.
const policy = "default-src 'none'; script-src 'self'; style-src 'self' 'nonce-NONCE'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Handler serves / and all beneath /dashboard/, which need no credential.
// With nil links, only a pasted token signs in.
func Handler(links *Links) http.Handler {
	if links == nil {
		links = new(Links)
	}
	page := template.Must(template.ParseFS(files, "page.html"))
	_, noTerminal := fs.Stat(files, "assets/xterm/xterm.mjs")

	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		nonce := rand.Text()
		w.Header().Set("Content-Security-Policy", strings.Replace(policy, "NONCE", nonce, 1))
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		_ = page.Execute(w, map[string]any{"Nonce": nonce, "Version": api.Version, "Terminal": noTerminal == nil}) // fails only if the peer has left
	})
	mux.HandleFunc("GET /dashboard/assets/{file...}", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(w, r, files, "assets/"+r.PathValue("file"))
	})
	mux.HandleFunc("POST /dashboard/session", links.signIn)
	mux.HandleFunc("DELETE /dashboard/session", func(w http.ResponseWriter, r *http.Request) {
		links.sessions.spend(bearer(r))
		w.WriteHeader(http.StatusNoContent)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
		header.Set("Cache-Control", "no-store")
		header.Set("Cross-Origin-Opener-Policy", "same-origin")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("X-Frame-Options", "DENY")
		mux.ServeHTTP(w, r)
	})
}

// signIn swaps a link's code for a session's token. The code comes in a
// header that a page of another origin cannot send.
func (l *Links) signIn(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	if !l.codes.spend(bearer(r)) {
		w.Header().Set("WWW-Authenticate", "Bearer")
		w.WriteHeader(http.StatusUnauthorized)
		_ = json.NewEncoder(w).Encode(map[string]string{
			"code": "authentication_required", "error": "this link has been used, or has expired", "fix": "run `runeward dashboard` for a new one",
		})
		return
	}
	_ = json.NewEncoder(w).Encode(map[string]string{"token": l.sessions.issue(SessionLife)})
}

func bearer(r *http.Request) string {
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}
