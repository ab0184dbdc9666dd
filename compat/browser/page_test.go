package browser

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/troupe/troupe/testenv"
)

var pictures = flag.String("pictures", "", "a directory for screenshots of each view: light, dark and narrow")

const (
	laptopWidth, laptopHeight = 1366, 820
	phoneWidth, phoneHeight   = 390, 800
)

// page is the one tab of a Chromium of its own. When its test ends, it must have
// asked nothing beyond its origins, and logged nothing that the test has not excused.
type page struct {
	t       *testing.T
	ctx     context.Context
	origins []string

	mu                            sync.Mutex
	requests, complaints, excuses []string
	responses                     []string // STATUS URL
}

func openConsole(t *testing.T, origin string, options ...chromedp.ExecAllocatorOption) *page {
	t.Helper()
	p := newPage(t, []string{origin}, options...)
	p.do(chromedp.Navigate(origin + "/"))
	return p
}

func newPage(t *testing.T, origins []string, options ...chromedp.ExecAllocatorOption) *page {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	check(t, err)
	// The defaults stop background networking, and drop the sandbox only for root.
	options = slices.Concat(chromedp.DefaultExecAllocatorOptions[:], options, []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(chromium), chromedp.DisableGPU, chromedp.StartTimeout(2 * time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("hide-scrollbars", true),
	})
	allocator, stop := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(closeTab)

	p := &page{t: t, ctx: ctx, origins: origins}
	check(t, chromedp.Listen(ctx, p.note))
	t.Cleanup(p.audit)
	_, err = chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	check(t, err)
	p.resize(laptopWidth, laptopHeight)
	return p
}

func (p *page) note(event any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		if !strings.HasPrefix(e.Request.URL, "data:") { // Chromium's error pages have such pictures.
			p.requests = append(p.requests, e.Request.URL)
		}
	case *network.EventResponseReceived:
		p.responses = append(p.responses, fmt.Sprint(e.Response.Status, " ", e.Response.URL))
	case *runtime.EventExceptionThrown:
		p.complaints = append(p.complaints, e.ExceptionDetails.Text+" "+e.ExceptionDetails.Exception.Description)
	case *runtime.EventConsoleAPICalled:
		p.complaints = append(p.complaints, fmt.Sprint("a call of console.", e.Type))
	case *log.EventEntryAdded:
		if e.Entry.Level == "error" || e.Entry.Level == "warning" {
			p.complaints = append(p.complaints, e.Entry.Text+" "+e.Entry.URL)
		}
	}
}

// excuse allows complaints that contain one of these. Chromium logs each failed request.
func (p *page) excuse(texts ...string) { p.excuses = append(p.excuses, texts...) }

func (p *page) requested() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.requests)
}

func (p *page) audit() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.requests) == 0 {
		p.t.Error("no request was seen")
	}
	for _, url := range p.requests {
		if !slices.ContainsFunc(p.origins, func(origin string) bool { return strings.HasPrefix(url, origin+"/") }) {
			p.t.Errorf("a request left %v for %s", p.origins, url)
		}
	}
	for _, complaint := range p.complaints {
		if !slices.ContainsFunc(p.excuses, func(excuse string) bool { return strings.Contains(complaint, excuse) }) {
			p.t.Errorf("the browser logged: %s", complaint)
		}
	}
}

func run[T any](p *page, action chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, time.Minute)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	check(p.t, err)
	return result
}

func (p *page) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	run(p, chromedp.Steps(steps...))
}

// eval runs a script, which is a format for args.
func eval[T any](p *page, script string, args ...any) T {
	p.t.Helper()
	return run(p, chromedp.Evaluate[T](fmt.Sprintf(script, args...), chromedp.EvalAwaitPromise))
}

// text is what the matching elements show: a line for each, with single spaces.
func (p *page) text(selector string) string {
	p.t.Helper()
	return eval[string](p, `Array.from(document.querySelectorAll(%q), (e) => (e.innerText ?? e.textContent).replace(/\s+/g, " ").trim()).join("\n")`, selector)
}

// await waits until the text matches a pattern, in which ^ and $ bound an element.
func (p *page) await(selector, pattern string) {
	p.t.Helper()
	want := regexp.MustCompile("(?m)" + pattern)
	testenv.Eventually(p.t, func() error {
		if got := p.text(selector); !want.MatchString(got) {
			return fmt.Errorf("%s does not match %s:\n%s\nThe page shows: %.2000s", selector, pattern, got, p.text("body"))
		}
		return nil
	})
}

func (p *page) awaitCount(selector string, want int) {
	p.t.Helper()
	testenv.Eventually(p.t, func() error {
		if got := eval[int](p, `document.querySelectorAll(%q).length`, selector); got != want {
			return fmt.Errorf("%d elements match %s, want %d. The page shows: %.2000s", got, selector, want, p.text("body"))
		}
		return nil
	})
}

// press gives Enter to the link or button with this label or text, once it can take the focus.
func (p *page) press(name string) {
	p.t.Helper()
	testenv.Eventually(p.t, func() error {
		if !eval[bool](p, `Array.from(document.querySelectorAll("a, button"))
			.some((e) => (e.ariaLabel ?? e.textContent) === %q && (e.focus(), document.activeElement === e))`, name) {
			return fmt.Errorf("there is no %q to press. The page shows: %.2000s", name, p.text("body"))
		}
		return nil
	})
	p.do(chromedp.KeyEvent("\r"))
}

// visit follows a link, and waits for its view.
func (p *page) visit(name string) {
	p.t.Helper()
	p.press(name)
	p.await("h1", "^"+name+"$")
}

// fill pastes over what an input has. A final \r is the Enter key.
func (p *page) fill(selector, text string) {
	p.t.Helper()
	p.awaitCount(selector, 1)
	eval[bool](p, `{ const e = document.querySelector(%q); e.focus(); e.select(); true }`, selector)
	text, enter := strings.CutSuffix(text, "\r")
	p.do(chromedp.KeyEvent("\b"))
	_, err := chromedp.Call(p.ctx, input.InsertText, input.InsertTextParams{Text: text})
	check(p.t, err)
	if enter {
		p.do(chromedp.KeyEvent("\r"))
	}
}

func (p *page) choose(selector, value string) {
	p.t.Helper()
	p.await(selector+" option", "^"+value+"$")
	p.do(chromedp.SetValue(chromedp.CSS(selector), value))
}

func (p *page) resize(width, height int64) {
	p.t.Helper()
	p.do(chromedp.EmulateViewport(width, height))
}

// behold checks that the page fits a phone, and saves its pictures if they are wanted.
func (p *page) behold(name string) {
	p.t.Helper()
	p.picture(name+"-dark", "dark")
	p.picture(name, "light")
	p.resize(phoneWidth, phoneHeight)
	if width := eval[int](p, `document.documentElement.scrollWidth`); width > phoneWidth {
		p.t.Errorf("%s is %d pixels wide, in a window of %d", name, width, phoneWidth)
	}
	p.picture(name+"-narrow", "light")
	p.resize(laptopWidth, laptopHeight)
}

func (p *page) picture(name, scheme string) {
	p.t.Helper()
	if *pictures == "" {
		return
	}
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	check(p.t, err)
	p.do(chromedp.Sleep(300 * time.Millisecond)) // Nothing is asserted; the plots are redrawn meanwhile.
	check(p.t, os.WriteFile(filepath.Join(*pictures, name+".png"), run(p, chromedp.FullScreenshot(100)), 0o644))
}
