package integration

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
)

const (
	plainFetch = `package fetch

import "net/http"

// Client fetches pages.
type Client struct {
	HTTP *http.Client
}

// Get makes one request.
func (c *Client) Get(url string) (*http.Response, error) {
	return c.HTTP.Get(url)
}
`
	retryingFetch = `package fetch

import "net/http"

// Client fetches pages.
type Client struct {
	HTTP *http.Client
	// Retries bounds the attempts after the first.
	Retries int
}

// Get makes one request, and repeats it if it fails.
func (c *Client) Get(url string) (*http.Response, error) {
	response, err := c.HTTP.Get(url)
	for try := 0; err != nil && try < c.Retries; try++ {
		response, err = c.HTTP.Get(url)
	}
	return response, err
}
`
	markup = "<img src=x onerror=alert(1)>"
	// hostile is markup, a terminal escape and a change of direction, and shownHostile what a page makes of it.
	hostile      = markup + "\x1b[31m\u202e"
	shownHostile = markup + `\x1b[31m\u202e`
)

func TestDashboard(t *testing.T) {
	_, _, s := meteredProject(t)
	host, other := internet(t).Host(t, "docs"), internet(t).Host(t, "other")
	s.Write("fetch.go", plainFetch)
	s.Write("draft", retryingFetch)
	withFakeAgent(s)
	task := s.NewTask("--name", "add-retries")
	s.Write(s.Home+"/.config/runeward/bare.toml", "")
	s.Inside(callModel("messages", "dime", 4))
	citadel := s.Serve().Do("POST", "/v1/citadels", `{"profile":"bare"}`).Want(201).Field("id")
	door := s.OpenDoor("dashboard", "--no-open")
	b := openTab(t)
	picture := func(name string) { b.picture(name, s.Home) }
	visit := func(tab, selector string, texts ...string) {
		t.Helper()
		b.press(".tabs", tab)
		b.see(selector, texts...)
		picture(strings.ToLower(tab))
	}

	b.do(chromedp.Navigate(door.Link))
	b.see("main", "add-retries", "bare")
	wantEqual(t, "the address", b.eval("location.href + document.cookie"), door.Base+"/#/")
	picture("tasks")

	b.press("main", citadel)
	b.see(".event", "create")
	b.press("#sections", "Tasks")
	b.press("main", "add-retries")
	b.see("main", "No changes")
	b.press(".tabs", "Run")
	b.see("main", "No agent has worked here")
	run := s.Start(runFake("say I will add retries, and then check the docs.", "sh cat draft >fetch.go", "sh curl -fsS "+host.URL(),
		`sh printf 'module fetch\n\ngo 1.26\n' >go.mod`, "say Get now repeats a failed request.")...)
	b.see(".transcript", "I will add retries")
	b.see("#questions", host.Name+":80", "curl")
	wantNoContact(t, host)
	picture("asking")
	b.press("#sections", "Approvals")
	b.see("#approvals", host.Name+":80")
	picture("approvals")
	b.press("#approvals", "Approve")
	b.see("#approvals", "approved")
	run.Wait().WantCode(0).WantStderr("✓ curl")

	for _, answer := range []string{"Deny", "Always allow"} {
		job := s.Start("exec", "--", "curl", "-fsS", other.URL())
		b.press("#approvals", answer)
		wantEqual(t, "success after "+answer, job.Wait().Code == 0, answer != "Deny")
		b.see("#approvals", "Nothing waits")
	}
	s.Must("rules").WantStdout(other.Name)
	b.press("#approvals", task)

	visit("Run", ".run", "Get now repeats", "completed", "1 change")
	b.press(".transcript", "step 1")
	b.see("main", "What step 1 changed", "Retries int")
	visit("Connections", "main tr", host.Name+":80")
	visit("Spending", "main:has(svg .line)", "$0.40")
	visit("Chronicle", "main", "Verified", "approval")
	visit("Changes", "main", "Needs approval", "Client.Get", "module fetch")
	b.see(".split del", "return c.HTTP.Get(url)")
	b.see(".split ins", "try < c.Retries")

	b.press("main", "Commit")
	b.see("dialog", "go.mod")
	picture("held")
	wantEqual(t, "the folder while the commit is held", s.Read("fetch.go"), plainFetch)
	b.press("dialog", "Approve and commit")
	b.see("#outcome", "Committed")
	wantEqual(t, "the folder after the commit", s.Read("fetch.go"), retryingFetch)
	b.see("main", "No changes")
	b.press("main", "Undo last commit")
	b.press("dialog", "Undo")
	b.see("#outcome", "Undid 2 changes")
	wantEqual(t, "the folder after the undo", s.Read("fetch.go"), plainFetch)

	s.Must(runFake("say "+hostile, "sh echo '"+hostile+"' >'"+hostile+"'", "sh seq 1200 >long")...)
	for _, place := range [][2]string{{"Run", ".stdout"}, {"Run", ".tool"}, {"Changes", ".path"}, {"Changes", "ins"}} {
		b.press(".tabs", place[0])
		b.see(place[1], shownHostile)
		wantEqual(t, "elements made from text", b.eval("document.querySelectorAll('main img').length"), "0")
	}
	picture("hostile")
	b.press("main", "Show more (701 lines left)")
	b.see("ins", "999")

	// A hidden page draws nothing new, so this change is one that the reader has not seen.
	b.eval("Object.defineProperty(document, 'hidden', {get: () => window.paused = true, configurable: true})")
	b.await("window.paused")
	s.Inside("echo late >unseen")
	b.press("main", "Commit")
	b.see("#outcome", "has changed since", "read the new diff")
	wantEqual(t, "an unseen file in the folder", s.Exists("unseen"), false)
	b.eval("delete document.hidden")
	b.see(".path", "unseen")

	b.press("main", "Roll back")
	b.press("dialog", "Roll back")
	b.press("main", "Restore")
	b.see("#outcome", "Restored")
	b.press(".tabs", "Run")
	b.press(".steps li:first-child", "Rewind")
	b.press("dialog", "Rewind")
	b.see("#outcome", "Rewound to step 0")
	s.Inside("test ! -e long")

	b.press(".tabs", "Terminal")
	b.press("main", "Open a shell")
	b.await("document.activeElement.closest('.screen')")
	b.enter(`printf '\033[32m<b>%s</b>\033[m\n' $((6*7))`)
	b.see(".screen", "<b>42</b>")
	picture("terminal")
	b.press("#sections", "Chronicle")
	b.see("main", "Verified", "Public key")
	picture("verification")

	token := b.eval("sessionStorage['runeward-token']")
	b.wantNoFaultAndOnly(door.Base)
	b.eval("sessionStorage.clear()")
	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(door.Link))
	b.see(".sign-in", "this link has been used", "for a new one")
	picture("sign-in")
	b.do(chromedp.Focus(chromedp.CSS("#token")))
	b.enter(token)
	b.see("main", task)
	b.press("#account", "Sign out")
	b.see("main", "Sign in")
	door.As(token).Do("GET", "/v1/tasks", nil).Want(401)
}
