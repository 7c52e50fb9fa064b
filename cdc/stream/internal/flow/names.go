package flow

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/pattern"
)

// Tables returns the names of those that some streams may fill. Both may be patterns, and * stands for what only records say.
func (c Config) Tables(streams []string, enveloped bool) (tables []cdc.TableName, _ error) {
	rules, err := c.compile()
	if err != nil {
		return nil, err
	}
	for _, stream := range streams {
		for _, rule := range rules {
			match := cmp.Or(rule.Match, "*")
			if !pattern.Overlap(match, stream) {
				continue
			}
			narrower := stream
			if pattern.Literal(match) || stream == "*" {
				narrower = match
			}
			switch name := namePattern(narrower); {
			case rule.Into != "":
				tables = append(tables, rule.into.pattern(name))
			case enveloped:
				tables = append(tables, cdc.TableName{Namespace: "*", Name: "*"})
			default:
				tables = append(tables, unreserved(c.Pipeline, name))
			}
			if match == "*" || match == stream || pattern.Literal(stream) {
				break
			}
		}
	}
	slices.SortFunc(tables, cdc.TableName.Compare)
	return slices.Compact(tables), nil
}

// namePattern returns what a stream is in a table's name.
func namePattern(stream string) string {
	if stream = strings.ToLower(stream); pattern.Literal(stream) {
		return safeName(stream)
	}
	return strings.Map(func(r rune) rune {
		if isSafe(r) || r == '*' || r == '?' {
			return r
		}
		return '_'
	}, stream)
}

func (t template) pattern(stream string) cdc.TableName {
	var parts [2]string
	for side := range t {
		for _, p := range t[side] {
			if p.variable == "$stream" {
				p.text = stream
			}
			parts[side] += cmp.Or(p.text, "*")
		}
	}
	return unreserved(parts[0], parts[1])
}
