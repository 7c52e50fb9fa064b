package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/weir/weir/coordinator"
)

// app holds what all subcommands share.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	configPath     string
	json           bool
	node           coordinator.RemoteOptions
	// widen, if set, adds to a configuration the pipelines that the command may find in the lake.
	widen func(*coordinator.Config) (*coordinator.Config, error)
}

func (a *app) loadConfig() (*coordinator.Config, error) {
	return a.widened(coordinator.LoadConfig(a.configPath))
}

// loadConfigForReading is for commands that only read the lake. It needs none of the sources' secrets.
func (a *app) loadConfigForReading() (*coordinator.Config, error) {
	return a.widened(coordinator.LoadConfigForReading(a.configPath))
}

func (a *app) widened(config *coordinator.Config, err error) (*coordinator.Config, error) {
	if err != nil || a.widen == nil {
		return config, err
	}
	return a.widen(config)
}

// print writes a result as JSON, or else as a text that is printable.
func (a *app) print(result any, text string) error {
	if a.json {
		return a.printJSON(result)
	}
	_, err := io.WriteString(a.stdout, text)
	return err
}

func (a *app) printJSON(v any) error {
	encoder := json.NewEncoder(a.stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}

// printable escapes what a terminal would act on rather than show: control characters, line
// breaks, changes of writing direction, and bytes that are not UTF-8.
func printable(text string) string {
	var safe strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&safe, `\x%02x`, text[0])
		case unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control):
			safe.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		default:
			safe.WriteRune(r)
		}
		text = text[size:]
	}
	return safe.String()
}
