package coordinator

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

// Edit adds steps for one table to a pipeline.
type Edit struct {
	// Table is named as it comes to the steps.
	Table cdc.TableName `json:"table"`
	// First go before the table's steps but after its earlier moves, and Steps after all but a route.
	First []steps.Step `json:"first,omitempty"`
	Steps []steps.Step `json:"steps,omitempty"`
}

// String returns its steps as a YAML list, a line for each.
func (e Edit) String() string {
	list := yamlOf(asWritten(slices.Concat(e.First, e.Steps)), reflect.TypeFor[[]steps.Step]())
	for _, step := range list.Content {
		for _, value := range step.Content {
			if value.Kind != yaml.ScalarNode {
				value.Style = yaml.FlowStyle
			}
		}
	}
	text, _ := yaml.Marshal(list) // Its nodes are whole.
	return strings.TrimSpace(string(text))
}

// edited returns the spec that an edit makes of a version, which has been read with its rules.
func (p Pipeline) edited(edit Edit) (json.RawMessage, error) {
	keys, err := writtenIn(p.spec)
	if err != nil {
		return nil, err
	}
	if strings.ContainsAny(edit.Table.String(), "*?") {
		return nil, &cdc.Problem{Cause: fmt.Sprintf("no rule can match %s alone", edit.Table), Remedy: "add the steps to the file, and apply that", Permanent: true}
	}
	applying, err := p.applying()
	if err != nil {
		return nil, err
	}
	rules, _ := keys["tables"].([]any)
	keys["tables"] = p.withMoreSteps(rules, applying(edit.Table), edit)
	return json.Marshal(storedSpec{specFormat, keys})
}

// withMoreSteps uses a rule that is the table's alone if that is in the right place, and adds one otherwise.
func (p Pipeline) withMoreSteps(rules []any, places []int, edit Edit) []any {
	match := strings.ReplaceAll(edit.Table.String(), "${", "$${")
	own := func(place int) bool { return p.Tables[place].Match == edit.Table.String() }
	insert := func(place, at int, more []steps.Step) {
		rule := rules[place].(map[string]any)
		had, _ := rule["steps"].([]any)
		rule["steps"] = slices.Insert(had, at, asWritten(more).([]any)...)
	}
	add := func(place int, more []steps.Step) {
		rules = slices.Insert(rules, place, asWritten(map[string]any{"match": match, "steps": more}))
	}
	stepped := slices.DeleteFunc(slices.Clone(places), func(place int) bool { return countMoves(p.Tables[place].Steps) == len(p.Tables[place].Steps) })
	first, then := edit.First, edit.Steps
	if len(stepped) == 0 {
		first, then = nil, slices.Concat(first, then)
	}
	last := -1
	for _, place := range places {
		if own(place) || len(p.Tables[place].Steps) > 0 {
			last = place
		}
	}
	switch had := p.stepsOfRule(last); {
	case len(then) == 0:
	case len(had) > 0 && had[len(had)-1].Route != nil: // Only one table can have a route.
		insert(last, len(had)-1, then)
	case last >= 0 && own(last):
		insert(last, len(had), then)
	default:
		add(len(rules), then)
	}
	switch {
	case len(first) == 0:
	case own(stepped[0]):
		insert(stepped[0], countMoves(p.Tables[stepped[0]].Steps), first)
	default:
		add(stepped[0], first)
	}
	return rules
}

// countMoves returns how many steps at the front are moved or mapped. A new mend is found in the rows that they make.
func countMoves(list []steps.Step) (count int) {
	for count < len(list) && len(steps.Moves(list[count:][:1])) > 0 {
		count++
	}
	return count
}

func (p Pipeline) stepsOfRule(place int) []steps.Step {
	if place < 0 {
		return nil
	}
	return p.Tables[place].Steps
}

// asWritten returns a value as a spec has it.
func asWritten(value any) (written any) {
	encoded, _ := json.Marshal(value)     // They are strings.
	_ = json.Unmarshal(encoded, &written) // It was just encoded.
	return written
}
