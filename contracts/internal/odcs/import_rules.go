package odcs

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/contracts/internal/declared"
)

func (m *importer) property(property *yaml.Node) {
	column := physical(property)
	if column == "" {
		m.refuse(property, "the property has no name")
		return
	}
	m.take(property, "name")
	m.take(property, "physicalName")
	for _, check := range m.open(property, "quality") {
		m.quality(check, column)
	}
	for _, relationship := range m.open(property, "relationships") {
		m.relationship(relationship, column)
	}
	// A quality check that says the same as a flag has the action.
	if flag := m.flag(property, "required"); flag != nil && !slices.ContainsFunc(m.rules, func(r declared.Rule) bool { return r.Required == column }) {
		m.add(flag, declared.Rule{Required: column})
	}
	alone := []string{column}
	if flag := m.flag(property, "unique"); flag != nil && !slices.ContainsFunc(m.rules, func(r declared.Rule) bool { return slices.Equal(r.Unique, alone) }) {
		m.add(flag, declared.Rule{Unique: alone})
	}
	if flag := m.flag(property, "primaryKey"); flag != nil {
		m.refuse(flag, "a table's key is its source's; add a unique rule if that has another, or none")
	}
	if options := get(property, "logicalTypeOptions"); options != nil && options.Kind == yaml.MappingNode {
		m.opened[options] = true
		m.options(property, options, column)
	}
}

// flag returns the node under a key if it is true.
func (m *importer) flag(node *yaml.Node, key string) *yaml.Node {
	var on bool
	flag := get(node, key)
	if !isScalar(flag) || flag.Decode(&on) != nil {
		return nil
	}
	if m.read[flag] = true; !on {
		return nil
	}
	return flag
}

func (m *importer) options(property, options *yaml.Node, column string) {
	for _, option := range [][2]string{
		{"minLength", "size(%s) >= %s"}, {"maxLength", "size(%s) <= %s"}, {"minItems", "size(%s) >= %s"}, {"maxItems", "size(%s) <= %s"},
		{"multipleOf", "%s %% %s == 0"},
	} {
		if node := get(options, option[0]); number.MatchString(textOf(node)) {
			m.add(node, declared.Rule{Check: fmt.Sprintf(option[1], "row["+strconv.Quote(column)+"]", m.take(options, option[0]))})
		}
	}
	if pattern := m.take(options, "pattern"); pattern != "" {
		m.add(get(options, "pattern"), declared.Rule{Pattern: &declared.Pattern{Column: column, Matches: pattern}})
	}
	zone := cmp.Or(textOf(get(options, "defaultTimezone")), "UTC")
	if textOf(get(property, "logicalType")) == "time" || zone != "UTC" && zone != "Etc/UTC" {
		return // A range could not take these bounds as they are meant, so they are left to be reported.
	}
	m.take(options, "defaultTimezone")
	r := declared.Range{Column: column, Min: m.take(options, "minimum"), Max: m.take(options, "maximum")}
	r.Above, r.Min = m.exclusive(options, "exclusiveMinimum", r.Min)
	r.Below, r.Max = m.exclusive(options, "exclusiveMaximum", r.Max)
	ranges := []declared.Range{r}
	if r.Min != "" && r.Above != "" || r.Max != "" && r.Below != "" {
		ranges = []declared.Range{{Column: column, Min: r.Min, Max: r.Max}, {Column: column, Above: r.Above, Below: r.Below}}
	}
	for _, r := range ranges {
		if r != (declared.Range{Column: column}) {
			rule := m.marked(property, "")
			rule.Range = &r
			m.add(options, rule)
		}
	}
}

// exclusive reads a bound, or the flag by which version 3.0 makes the inclusive bound exclusive.
func (m *importer) exclusive(options *yaml.Node, key, inclusive string) (open, closed string) {
	if node := get(options, key); node == nil || node.ShortTag() != "!!bool" {
		return m.take(options, key), inclusive
	}
	if m.flag(options, key) != nil {
		return inclusive, ""
	}
	return "", inclusive
}

// quality reads a check of a column, or of the table if column is empty.
func (m *importer) quality(check *yaml.Node, column string) {
	switch kind := cmp.Or(m.take(check, "type"), "library"); {
	case kind == "custom" && m.take(check, "engine") == engine:
		m.custom(check)
		return
	case kind != "library":
		m.refuse(check, "Weir cannot run a check of type %.20s; write it in CEL if it is about one row", kind)
		return
	}
	rule, arguments := m.marked(check, ""), get(check, "arguments")
	rule.Name = cmp.Or(rule.Name, m.take(check, "name"))
	m.opened[arguments] = arguments != nil && arguments.Kind == yaml.MappingNode
	metric := cmp.Or(m.take(check, "metric"), m.take(check, "rule"))
	rules := m.metric(rule, metric, arguments, column)
	switch unit := cmp.Or(m.take(check, "unit"), "rows"); {
	case len(rules) == 0:
		m.refuse(check, "Weir has no rule for the metric %.40q with these arguments", metric)
		return
	case m.take(check, "mustBe") != "0" && m.take(check, "mustBeLessOrEqualTo") != "0" && (unit != "rows" || m.take(check, "mustBeLessThan") != "1"):
		m.refuse(check, "it counts over the whole table, and Weir judges each row; write mustBe: 0 to allow none")
		return
	}
	if severity := m.take(check, "severity"); rule.Action == "" && !slices.Contains([]string{"", "info", "warning"}, severity) {
		m.refused[get(check, "severity")] = Omission{Reason: "a severity does not say what to do, so the rule warns; set its action to quarantine or hold"}
	}
	for _, rule := range rules {
		m.add(check, rule)
	}
}

// metric returns the rules that no row is counted by a metric, each with the name and the action of base.
func (m *importer) metric(base declared.Rule, metric string, arguments *yaml.Node, column string) (rules []declared.Rule) {
	add := func(rule declared.Rule) {
		rule.Name, rule.Action = base.Name, base.Action
		rules = append(rules, rule)
	}
	switch {
	case metric == "duplicateValues" && column == "":
		names, _ := m.values(arguments, "properties")
		for i, name := range names {
			names[i] = cmp.Or(physical(named(get(m.object, "properties"), name)), name)
		}
		if names != nil {
			add(declared.Rule{Unique: names})
		}
	case column == "":
	case metric == "duplicateValues":
		add(declared.Rule{Unique: []string{column}})
	case metric == "nullValues":
		add(declared.Rule{Required: column})
	case metric == "missingValues":
		values, null := m.values(arguments, "missingValues")
		if null {
			add(declared.Rule{Required: column})
		}
		for i, value := range values {
			values[i] = strconv.Quote(value)
		}
		if values != nil {
			add(declared.Rule{Check: "!(string(row[" + strconv.Quote(column) + "]) in [" + strings.Join(values, ", ") + "])"})
		}
	case metric == "invalidValues":
		if values, _ := m.values(arguments, "validValues"); values != nil {
			add(declared.Rule{Set: &declared.Set{Column: column, Values: values}})
		}
		if pattern := m.take(arguments, "pattern"); pattern != "" {
			add(declared.Rule{Pattern: &declared.Pattern{Column: column, Matches: pattern}})
		}
	}
	return rules
}

// values reads a list of scalars, and says whether null is among them.
func (m *importer) values(node *yaml.Node, key string) (values []string, null bool) {
	items := itemsOf(get(node, key))
	for _, item := range items {
		switch {
		case isNull(item):
			null = true
		case !isScalar(item):
			return nil, false
		default:
			values = append(values, item.Value)
		}
	}
	m.read[get(node, key)] = items != nil
	return values, null
}

// custom reads a rule as the pipeline's file has it, from a mapping or a text.
func (m *importer) custom(check *yaml.Node) {
	implementation := get(check, "implementation")
	source := []byte(textOf(implementation))
	var rule declared.Rule
	var err error
	if implementation != nil && implementation.Kind == yaml.MappingNode {
		source, err = yaml.Marshal(implementation) // Only a decoder of text refuses unknown keys.
	}
	decoder := yaml.NewDecoder(bytes.NewReader(source))
	decoder.KnownFields(true)
	if err = cmp.Or(err, decoder.Decode(&rule)); err != nil {
		m.refuse(check, "its implementation is not a rule of Weir's: %v", err)
		return
	}
	m.read[implementation] = true
	m.add(check, rule)
}
