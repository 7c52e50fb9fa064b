package coordinator

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

// Edit is a change to a pipeline that concerns one table. Its text is literal: it can name no variable.
type Edit struct {
	// Table is named as it comes to the steps.
	Table cdc.TableName `json:"table"`
	// First go before the table's steps, and Steps after them but before a route.
	First []steps.Step `json:"first,omitempty"`
	Steps []steps.Step `json:"steps,omitempty"`
	// Keys are set in the entry of `source.streams` for the stream that is named. A mapping adds to
	// the one that is there, as does a list. A null removes a key, also from such a mapping.
	Stream string         `json:"stream,omitempty"`
	Keys   map[string]any `json:"keys,omitempty"`
}

// edited returns the spec that an edit makes of a version, which has been read with its rules.
func (p Pipeline) edited(edit Edit) (json.RawMessage, error) {
	keys, err := writtenIn(p.spec)
	if err != nil {
		return nil, err
	}
	if len(edit.First)+len(edit.Steps) > 0 {
		if strings.ContainsAny(edit.Table.String(), "*?") {
			return nil, &cdc.Problem{Cause: fmt.Sprintf("no rule can match %s alone", edit.Table), Remedy: "add the steps to the file, and apply that", Permanent: true}
		}
		applying, err := p.applying()
		if err != nil {
			return nil, err
		}
		rules, _ := keys["tables"].([]any)
		keys["tables"] = p.withMoreSteps(rules, applying(edit.Table), edit)
	}
	if source, _ := keys["source"].(map[string]any); len(edit.Keys) > 0 {
		entries, _ := source["streams"].([]any)
		source["streams"] = withStreamKeys(entries, edit.Stream, asWritten(edit.Keys).(map[string]any))
	}
	return json.Marshal(storedSpec{specFormat, keys})
}

// withMoreSteps uses a rule that is the table's alone if that is in the right place, and adds one otherwise.
func (p Pipeline) withMoreSteps(rules []any, places []int, edit Edit) []any {
	own := func(place int) bool { return p.Tables[place].Match == edit.Table.String() }
	insert := func(place, at int, more []steps.Step) {
		rule := rules[place].(map[string]any)
		had, _ := rule["steps"].([]any)
		rule["steps"] = slices.Insert(had, at, asWritten(more).([]any)...)
	}
	add := func(place int, more []steps.Step) {
		rules = slices.Insert(rules, place, asWritten(map[string]any{"match": edit.Table.String(), "steps": more}))
	}
	stepped := slices.DeleteFunc(slices.Clone(places), func(place int) bool { return len(p.Tables[place].Steps) == 0 })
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
		insert(stepped[0], 0, first)
	default:
		add(stepped[0], first)
	}
	return rules
}

func (p Pipeline) stepsOfRule(place int) []steps.Step {
	if place < 0 {
		return nil
	}
	return p.Tables[place].Steps
}

// withStreamKeys gives a stream a copy of an entry that it shares, unless all the streams of that fill one table.
func withStreamKeys(entries []any, stream string, keys map[string]any) []any {
	name, place := asWritten(stream).(string), entryOf(entries, stream)
	if place < 0 {
		return append(entries, merged(map[string]any{"match": name}, keys))
	}
	entry := entries[place].(map[string]any)
	if into, _ := entry["into"].(string); into != "" && !strings.Contains(into, "{") {
		for i, other := range entries {
			if other := other.(map[string]any); other["into"] == into {
				entries[i] = merged(other, keys)
			}
		}
		return entries
	}
	if entry["match"] == name {
		entries[place] = merged(entry, keys)
		return entries
	}
	return slices.Insert(entries, place, any(merged(merged(entry, keys), map[string]any{"match": name})))
}

// entryOf returns the place of the entry that applies to a stream, or -1.
func entryOf(entries []any, stream string) int {
	return slices.IndexFunc(entries, func(entry any) bool {
		match, _ := entry.(map[string]any)["match"].(string)
		glob := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(strings.ToValidUTF8(cmp.Or(match, "*"), "?")))
		return regexp.MustCompile("(?s)^" + glob + "$").MatchString(asWritten(stream).(string))
	})
}

// merged changes neither.
func merged(into, more map[string]any) map[string]any {
	all := map[string]any{}
	maps.Copy(all, into)
	for key, value := range more {
		empty := value == nil
		switch value := value.(type) {
		case map[string]any:
			had, _ := all[key].(map[string]any)
			both := merged(had, value)
			all[key], empty = both, len(both) == 0
		case []any:
			had, _ := all[key].([]any)
			all[key] = slices.Concat(had, slices.DeleteFunc(slices.Clone(value), func(item any) bool { return slices.Contains(had, item) }))
		default:
			all[key] = value
		}
		if empty {
			delete(all, key)
		}
	}
	return all
}

// asWritten returns a value as a spec has it.
func asWritten(value any) (written any) {
	encoded, _ := json.Marshal(value) // They are strings and numbers.
	decoder := json.NewDecoder(strings.NewReader(strings.ReplaceAll(string(encoded), "${", "$${")))
	decoder.UseNumber()
	_ = decoder.Decode(&written) // It was just encoded.
	return written
}
