package integration

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"github.com/runeward/runeward/integration/harness"
)

// screenshotsEnv names a directory for pictures of every page.
const screenshotsEnv = "RUNEWARD_TEST_SCREENSHOTS"

// noteFaults keeps what a page's own policy has refused, and what its scripts have thrown.
const noteFaults = `window.faults = [];
	addEventListener("securitypolicyviolation", e => faults.push(e.violatedDirective + " " + e.blockedURI));
	addEventListener("error", e => faults.push(e.message));
	addEventListener("unhandledrejection", e => faults.push(String(e.reason)))`

// tab is a page in headless Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context

	mu        sync.Mutex
	requested []string
}

func openTab(t *testing.T) *tab {
	ctx, stop := chromedp.NewExecAllocator(context.Background(),
		append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath("chromium-headless-shell"), chromedp.NoSandbox, chromedp.DisableGPU)...)
	t.Cleanup(stop)
	b := &tab{t: t}
	ctx, _ = chromedp.NewContext(ctx, chromedp.WithListener(func(event any) {
		if sent, ok := event.(*network.EventRequestWillBeSent); ok {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.requested = append(b.requested, sent.Request.URL)
		}
	}))
	b.ctx, stop = context.WithTimeout(ctx, 5*time.Minute)
	t.Cleanup(stop)
	b.do(chromedp.EmulateViewport(1280, 800))
	_, err := chromedp.Call(b.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: noteFaults})
	harness.Check(t, err)
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	harness.Check(b.t, chromedp.Do(b.ctx, steps...))
}

// eval returns an expression's value as text.
func (b *tab) eval(format string, args ...any) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("(async () => String(await ("+fmt.Sprintf(format, args...)+")))()", chromedp.EvalAwaitPromise))
	harness.Check(b.t, err)
	return value
}

// await evaluates a condition until it holds.
func (b *tab) await(format string, args ...any) {
	b.t.Helper()
	held := false
	defer func() {
		if !held {
			b.t.Logf("the page has:\n%s", b.eval("faults + document.body.innerText"))
		}
	}()
	harness.Await(b.t, fmt.Sprintf(format, args...), func() bool { return b.eval("!!("+format+")", args...) == "true" })
	held = true
}

func withText(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].find(e => e.checkVisibility() && !e.disabled && !e.ariaBusy && e.textContent.includes(%q))", selector, text)
}

// see waits for each text to show within the selector.
func (b *tab) see(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.await("%s", withText(selector, text))
	}
}

// press works a link or a button by keyboard.
func (b *tab) press(within, label string) {
	b.t.Helper()
	b.await("(e => (e?.focus(), e === document.activeElement))(%s)", withText(within+" :is(a, button, summary)", label))
	b.do(chromedp.KeyEvent("\r"))
}

// enter gives a line to what has the focus.
func (b *tab) enter(line string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: line})
	harness.Check(b.t, err)
	b.do(chromedp.KeyEvent("\r"))
}

func (b *tab) wantNoFaultAndOnly(origin string) {
	b.t.Helper()
	wantEqual(b.t, "the page's faults", b.eval("faults"), "")
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.requested) == 0 {
		b.t.Error("no request was seen")
	}
	for _, url := range b.requested {
		if !strings.HasPrefix(url, origin+"/") {
			b.t.Errorf("the page asked for %s", url)
		}
	}
}

// picture saves the page at two widths and in both schemes, if pictures are wanted, with the home shown as ~.
func (b *tab) picture(name, home string) {
	b.t.Helper()
	dir := os.Getenv(screenshotsEnv)
	if dir == "" {
		return
	}
	b.eval("document.activeElement.blur()")
	for _, width := range []int64{390, 1280} {
		for _, scheme := range []string{"dark", "light"} {
			_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia,
				emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
			harness.Check(b.t, err)
			b.do(chromedp.EmulateViewport(width, 860))
			b.eval("new Promise(drawn => requestAnimationFrame(() => requestAnimationFrame(drawn)))")
			b.eval("document.querySelectorAll('code').forEach(e => e.textContent.startsWith(%q) && (e.textContent = e.textContent.replace(%[1]q, '~')))", home)
			if b.eval("document.documentElement.scrollWidth > innerWidth") == "true" {
				b.t.Errorf("%s is wider than %d pixels", name, width)
			}
			image, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
			harness.Check(b.t, err)
			harness.Check(b.t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d-%s.png", name, width, scheme)), image, 0o644))
		}
	}
}
