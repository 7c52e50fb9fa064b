package llm

import (
	"bytes"
	"net/http"
)

// format is how firmly JSON is asked for.
type format int

const (
	bySchema format = iota
	anyObject
	byPromptAlone
)

// dialect is what a server does not take. No server says so beforehand, so it is learned from refusals.
type dialect struct {
	format           format
	completionTokens bool
	noTemperature    bool
}

func (d dialect) request(config Config, question Question) map[string]any {
	body := map[string]any{"model": config.Model, "messages": question.Messages, "stream": false}
	if d.completionTokens {
		body["max_completion_tokens"] = config.MaxAnswerTokens
	} else {
		body["max_tokens"] = config.MaxAnswerTokens
	}
	if !d.noTemperature {
		body["temperature"] = 0
	}
	switch {
	case d.format == bySchema && question.Schema != nil:
		body["response_format"] = map[string]any{"type": "json_schema", "json_schema": map[string]any{"name": "answer", "schema": question.Schema}}
	case d.format != byPromptAlone:
		body["response_format"] = map[string]any{"type": "json_object"}
	}
	return body
}

// yield gives up what a refusal may be about, and reports whether there was anything. So it is true at most four times.
func (d *dialect) yield(f *failure) bool {
	mentions := func(word string) bool { return bytes.Contains(f.body, []byte(word)) }
	refused := f.status == http.StatusBadRequest || f.status == http.StatusUnprocessableEntity
	switch {
	case refused && !d.completionTokens && mentions("max_completion_tokens"):
		d.completionTokens = true
	case refused && !d.noTemperature && mentions("temperature"):
		d.noTemperature = true
	case d.format != byPromptAlone && (refused || f.status >= http.StatusInternalServerError && mentions("response_format")):
		d.format++
	default:
		return false
	}
	return true
}
