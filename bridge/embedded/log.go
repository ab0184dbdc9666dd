package embedded

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strings"
)

var (
	credentials = regexp.MustCompile(`://[^/@\s]*@`)
	// The server quotes a line that it cannot parse, and a client's user name. Either may hold a token.
	tokens = regexp.MustCompile(`eyJ[\w.-]*`)
	// Routes fail as a matter of course: peers stop, and servers pass on one
	// another's addresses without the passwords. The mesh reports what lasts.
	aboutRoutes = regexp.MustCompile(`\brid:\d+|connect to route`)
	// The server does not know that routes are verified for it, nor why a client is turned away, which the doorman logs.
	aboutAdmission = regexp.MustCompile(`solicited routes will not be verified|authentication error|TLS handshake error`)
)

func redact(text string) string {
	return tokens.ReplaceAllString(credentials.ReplaceAllString(text, "://[redacted]@"), "[redacted]")
}

// serverLog is the server's Logger.
type serverLog struct {
	logger *slog.Logger
	fatal  chan error // holds the first reason for which the server cannot run
}

func (l *serverLog) Tracef(string, ...any)              {} // Traces hold payloads.
func (l *serverLog) Debugf(format string, args ...any)  { l.log(slog.LevelDebug, format, args) }
func (l *serverLog) Noticef(format string, args ...any) { l.log(slog.LevelDebug, format, args) }
func (l *serverLog) Warnf(format string, args ...any)   { l.log(slog.LevelWarn, format, args) }
func (l *serverLog) Errorf(format string, args ...any)  { l.log(slog.LevelWarn, format, args) }

// Fatalf is called only while the server starts. It keeps the cause, if there
// is one, for errors.Is.
func (l *serverLog) Fatalf(format string, args ...any) {
	reason := errors.New(redact(fmt.Sprintf(format, args...)))
	for _, arg := range args {
		if cause, ok := arg.(error); ok {
			reason = cause
		}
	}
	select {
	case l.fatal <- reason:
	default:
	}
}

func (l *serverLog) log(level slog.Level, format string, args []any) {
	text := fmt.Sprintf(format, args...)
	switch {
	case strings.Contains(text, "Slow Consumer Detected"): // a mere notice, though messages are lost
		level = slog.LevelWarn
	case aboutRoutes.MatchString(text), aboutAdmission.MatchString(text):
		level = slog.LevelDebug
	}
	l.logger.Log(context.Background(), level, "NATS server: "+redact(text))
}
