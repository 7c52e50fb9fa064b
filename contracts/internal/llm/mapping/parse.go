package mapping

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/cdc/steps"
)

const (
	maxSteps = 32
	// maxDepth is that of a zone in a parse_time.
	maxDepth = 5
)

var errShape = errors.New(`the answer is not one JSON object of the form {"steps": [...]}`)

// parse reads an answer, which may stand in a code fence. Its errors quote nothing but the answer.
func parse(answer string) ([]steps.Step, error) {
	answer = strings.TrimSpace(answer)
	if inner, fenced := strings.CutPrefix(answer, "```"); fenced && strings.HasSuffix(inner, "```") {
		answer = strings.TrimPrefix(strings.TrimSuffix(inner, "```"), "json")
	}
	decoder := json.NewDecoder(strings.NewReader(answer))
	value, err := readValue(decoder, 0)
	if err != nil {
		return nil, err
	}
	top, _ := value.(map[string]any)
	items, ok := top["steps"].([]any)
	if _, end := decoder.Token(); !errors.Is(end, io.EOF) || !ok || len(top) != 1 || !utf8.ValidString(answer) {
		return nil, errShape
	}
	if len(items) > maxSteps {
		return nil, fmt.Errorf("there are more than %d steps", maxSteps)
	}
	parsed := make([]steps.Step, len(items))
	for i, item := range items {
		if parsed[i], err = readStep(item); err != nil {
			return nil, fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	if err := steps.Validate(parsed); err != nil {
		return nil, err
	}
	for i, step := range parsed {
		for _, name := range sortedKeys(step.Compute) {
			if err := checkExpression(step.Compute[name]); err != nil {
				return nil, fmt.Errorf("step %d: %w", i+1, err)
			}
		}
	}
	return parsed, nil
}

// readValue is stricter than json.Unmarshal, which lets a key repeat, folds its case, and passes over null.
func readValue(decoder *json.Decoder, depth int) (any, error) {
	token, err := decoder.Token()
	if err != nil || depth > maxDepth {
		return nil, errShape
	}
	if text, ok := token.(string); ok {
		return text, nil
	}
	opening, ok := token.(json.Delim)
	if !ok {
		return nil, errors.New("the answer has a number, a boolean or null; write every value as a string")
	}
	list, object := []any{}, map[string]any{}
	for decoder.More() {
		var key string
		if opening == '{' {
			token, err := decoder.Token()
			if key, ok = token.(string); err != nil || !ok {
				return nil, errShape
			}
			if object[key] != nil {
				return nil, fmt.Errorf("an object has the key %.40q twice", key)
			}
		}
		value, err := readValue(decoder, depth+1)
		if err != nil {
			return nil, err
		}
		list, object[key] = append(list, value), value
	}
	if _, err := decoder.Token(); err != nil {
		return nil, errShape
	}
	if opening == '{' {
		return object, nil
	}
	return list, nil
}

func readStep(item any) (step steps.Step, _ error) {
	object, _ := item.(map[string]any)
	if len(object) != 1 {
		return step, errors.New("a step is an object with one key")
	}
	key := sortedKeys(object)[0]
	target, allowed := map[string]any{
		"rename": &step.Rename, "drop": &step.Drop, "cast": &step.Cast, "scale": &step.Scale,
		"parse_json": &step.ParseJSON, "parse_time": &step.ParseTime, "flatten": &step.Flatten, "compute": &step.Compute,
	}[key]
	if !allowed {
		return step, fmt.Errorf("%.40q is not allowed; use rename, drop, cast, scale, parse_json, parse_time, flatten or compute", key)
	}
	encoded, _ := json.Marshal(object[key]) // It has just been decoded.
	if json.Unmarshal(encoded, target) != nil || key == "parse_time" && !onlyFormatsAndZones(object[key]) {
		return step, fmt.Errorf("%s is not written as the instructions show it", key)
	}
	return step, nil
}

func onlyFormatsAndZones(value any) bool {
	columns, _ := value.(map[string]any)
	for _, column := range columns {
		settings, _ := column.(map[string]any)
		for key := range settings {
			if key != "format" && key != "zone" {
				return false
			}
		}
	}
	return true
}
