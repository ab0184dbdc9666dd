package testenv

import (
	"strings"
	"sync"
)

// logTail keeps the last lines that the nodes have logged. They cannot go to the
// test's own log, since an abandoned processor may outlive the test.
type logTail struct {
	mu    sync.Mutex
	lines []string
}

const (
	keptLines    = 20_000
	printedLines = 200
)

func (l *logTail) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lines = append(l.lines[max(0, len(l.lines)+1-keptLines):], string(line))
	return len(line), nil
}

func (l *logTail) last(count int) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.lines[max(0, len(l.lines)-count):], "")
}

// Logged reports whether a node has lately logged a line, in slog's text form, that has this text.
func (c *Cluster) Logged(text string) bool { return strings.Contains(c.log.last(keptLines), text) }
