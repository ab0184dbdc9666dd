package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/troupe/troupe/groups"
)

const progressInterval = time.Second

// meter prints how far one step has come, in whole lines, which suit a log too.
type meter struct {
	out     io.Writer
	step    string
	written int64
	next    time.Time
}

// meter is silent under --json, where standard error holds one failure or nothing.
func (p Program) meter(g *globals, step string) *meter {
	if g.JSON {
		return &meter{out: io.Discard}
	}
	return &meter{out: p.Stderr, step: step}
}

func (m *meter) show(progress groups.Progress) {
	if time.Now().Before(m.next) {
		return
	}
	m.next = time.Now().Add(progressInterval)
	line := m.step + ": " + size(progress.Bytes)
	if progress.Groups > 0 {
		line += fmt.Sprintf(", %d of %d groups", progress.GroupsDone, progress.Groups)
	}
	fmt.Fprintln(m.out, line)
}

// Write counts bytes.
func (m *meter) Write(data []byte) (int, error) {
	m.written += int64(len(data))
	m.show(groups.Progress{Bytes: m.written})
	return len(data), nil
}

func size(bytes int64) string {
	if bytes < 1<<20 {
		return fmt.Sprintf("%d bytes", bytes)
	}
	return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
}
