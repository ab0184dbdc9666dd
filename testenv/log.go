package testenv

import (
	"slices"
	"strings"
	"sync"
)

// logTail keeps the last lines that the nodes have logged. They cannot go to the
// test's own log, since an abandoned processor may outlive the test.
type logTail struct {
	mu    sync.Mutex
	lines []string
}

const keptLines = 300

func (l *logTail) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lines = append(l.lines, string(line)); len(l.lines) > keptLines {
		l.lines = slices.Delete(l.lines, 0, 1)
	}
	return len(line), nil
}

func (l *logTail) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Join(l.lines, "")
}
