package cli

import (
	"fmt"
	"io"
	"log/slog"
)

type logFlags struct {
	LogLevel  logLevel  `placeholder:"LEVEL" default:"info" help:"debug, info, warn or error. Default: ${default}"`
	LogFormat logFormat `placeholder:"FORMAT" default:"text" help:"text or json. Default: ${default}"`
}

func (f logFlags) logger(out io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: slog.Level(f.LogLevel)}
	if f.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(out, options))
	}
	return slog.New(slog.NewTextHandler(out, options))
}

type logLevel slog.Level

func (l *logLevel) UnmarshalText(text []byte) error {
	if (*slog.Level)(l).UnmarshalText(text) != nil {
		return fmt.Errorf("%q is not debug, info, warn or error", text)
	}
	return nil
}

type logFormat string

func (f *logFormat) UnmarshalText(text []byte) error {
	if *f = logFormat(text); *f != "text" && *f != "json" {
		return fmt.Errorf("%q is not text or json", text)
	}
	return nil
}
