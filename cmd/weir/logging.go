package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"
)

// readableHandler logs "time LEVEL message key=value". It leaves the keys and values, and their
// quoting, to slog's text handler.
type readableHandler struct {
	slog.Handler
	shared *logOutput
}

type logOutput struct {
	mu         sync.Mutex
	out        io.Writer
	attributes bytes.Buffer
}

func newReadableHandler(out io.Writer) slog.Handler {
	shared := &logOutput{out: out}
	// Handle passes on no time and no message, and slog leaves out a time that is zero.
	dropBuiltIn := func(_ []string, attribute slog.Attr) slog.Attr {
		_, isLevel := attribute.Value.Any().(slog.Level)
		if attribute.Key == slog.LevelKey && isLevel || attribute.Key == slog.MessageKey && attribute.Value.String() == "" {
			return slog.Attr{}
		}
		return attribute
	}
	return readableHandler{slog.NewTextHandler(&shared.attributes, &slog.HandlerOptions{ReplaceAttr: dropBuiltIn}), shared}
}

func (h readableHandler) Handle(ctx context.Context, record slog.Record) error {
	line := fmt.Sprintf("%s %-5s %s", record.Time.Format(time.DateTime), record.Level, printable(record.Message))
	record.Time, record.Message = time.Time{}, ""

	h.shared.mu.Lock()
	defer h.shared.mu.Unlock()
	h.shared.attributes.Reset()
	if err := h.Handler.Handle(ctx, record); err != nil {
		return err
	}
	if attributes := bytes.TrimSpace(h.shared.attributes.Bytes()); len(attributes) > 0 {
		line += "  " + string(attributes)
	}
	_, err := io.WriteString(h.shared.out, line+"\n")
	return err
}

func (h readableHandler) WithAttrs(attributes []slog.Attr) slog.Handler {
	return readableHandler{h.Handler.WithAttrs(attributes), h.shared}
}

func (h readableHandler) WithGroup(name string) slog.Handler {
	return readableHandler{h.Handler.WithGroup(name), h.shared}
}
