package entity

import (
	"fmt"
	"path"
	"runtime"
	"strings"
)

// recovering turns a panic into an error that says where it began. No stack is
// logged, since a caller may be able to cause one with every command.
func recovering(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic at %s: %v", panicSite(), cause)
		}
	}()
	return work()
}

// panicSite must be called by the deferred function itself.
func panicSite() string {
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(3, callers[:])])
	for {
		frame, more := frames.Next()
		if inRuntime := strings.HasPrefix(frame.Function, "runtime.") || strings.HasPrefix(frame.Function, "internal/"); !inRuntime || !more {
			return fmt.Sprintf("%s:%d", path.Base(frame.File), frame.Line)
		}
	}
}
