package odcs

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts/internal/declared"
)

var (
	// number is what every reader of YAML and JSON takes for the same one.
	number     = regexp.MustCompile(`^-?(0|[1-9][0-9]{0,37})(\.[0-9]{1,38})?$`)
	identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

	logicalTypes = map[cdc.Kind]string{
		cdc.Boolean: "boolean", cdc.Int: "integer", cdc.Long: "integer", cdc.Float: "number", cdc.Double: "number",
		cdc.Decimal: "number", cdc.Date: "date", cdc.Timestamp: "timestamp", cdc.TimestampTZ: "timestamp",
		cdc.String: "string", cdc.Binary: "string", cdc.List: "array", cdc.Struct: "object", cdc.Map: "object",
	}
)

type exporter struct {
	table        cdc.TableName
	root, object *yaml.Node
}

// Export writes a table's contract as YAML. It fails with a [*declared.Fault] if the rules are not valid.
func Export(config declared.Config, table cdc.TableName, schema *cdc.Schema, version string) ([]byte, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	e := exporter{table: table, root: mapping("apiVersion", "v3.1.0", "kind", "DataContract", "id", table.String(),
		"version", cmp.Or(version, "1"), "status", "active")}
	e.object = e.objectOf(table)
	for _, column := range schema.Columns {
		property := mapping("name", column.Name, "logicalType", logicalTypes[column.Type.Kind], "physicalType", column.Type.String())
		if at := slices.Index(schema.Key, column.ID); at >= 0 && !schema.Grouped {
			set(set(property, "primaryKey", plain("true")), "primaryKeyPosition", plain(strconv.Itoa(at+1)))
		}
		push(e.object, "properties", property)
	}
	for i, rule := range config.Rules {
		if e.standard(i, rule) {
			continue
		}
		// The check is set apart, because Encode does not keep every text of several lines.
		implementation, check := &yaml.Node{}, rule.Check
		if check != "" {
			rule.Check = "true"
		}
		if err := implementation.Encode(rule); err != nil {
			return nil, fmt.Errorf("write rule %d: %w", i+1, err)
		}
		if check != "" {
			set(implementation, "check", text(check))
		}
		push(e.object, "quality", set(mapping("type", "custom", "engine", engine), "implementation", implementation))
	}
	var out bytes.Buffer
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if err := cmp.Or(encoder.Encode(e.root), encoder.Close()); err != nil {
		return nil, fmt.Errorf("write the contract of %s: %w", table, err)
	}
	return out.Bytes(), nil
}

// standard writes a rule in the standard's terms, and reports whether it could.
func (e *exporter) standard(index int, rule declared.Rule) bool {
	switch {
	case rule.Required != "":
		return metric(e.property(rule.Required), rule, "nullValues", "required", nil)
	case rule.Set != nil:
		property := e.property(rule.Set.Column)
		values := sequence(rule.Set.Values, func(value string) *yaml.Node { return constant(property, value) })
		return metric(property, rule, "invalidValues", "", set(mapping(), "validValues", values))
	case rule.Pattern != nil:
		return metric(e.property(rule.Pattern.Column), rule, "invalidValues", "", mapping("pattern", rule.Pattern.Matches))
	case len(rule.Unique) == 1:
		return metric(e.property(rule.Unique[0]), rule, "duplicateValues", "unique", nil)
	case len(rule.Unique) > 1:
		return metric(e.object, rule, "duplicateValues", "", set(mapping(), "properties", sequence(rule.Unique, text)))
	case rule.Range != nil:
		return bounds(e.property(rule.Range.Column), rule)
	case rule.Reference != nil:
		return e.relationship(rule)
	case rule.Freshness != nil:
		return e.latency("rule-"+strconv.Itoa(index+1), rule)
	}
	return false
}

func named(list *yaml.Node, name string) *yaml.Node {
	for _, item := range itemsOf(list) {
		if textOf(get(item, "name")) == name {
			return item
		}
	}
	return nil
}

// property also finds a column that a rule spells in another case.
func (e *exporter) property(name string) *yaml.Node {
	properties := get(e.object, "properties")
	found := named(properties, name)
	for _, item := range itemsOf(properties) {
		if found == nil && strings.EqualFold(textOf(get(item, "name")), name) {
			found = item
		}
	}
	return found
}

// objectOf finds or adds a table. It returns nil if one of another namespace has the name.
func (e *exporter) objectOf(table cdc.TableName) *yaml.Node {
	object := named(get(e.root, "schema"), table.Name)
	if object == nil {
		object = mapping("name", table.Name, "physicalName", table.String(), "logicalType", "object", "physicalType", "table")
		push(e.root, "schema", object)
	}
	if textOf(get(object, "physicalName")) != table.String() {
		return nil
	}
	return object
}

// mark notes a rule's name and action on a node.
func mark(node *yaml.Node, id string, rule declared.Rule) *yaml.Node {
	if value := mapping("name", rule.Name, "action", string(rule.Action)); len(value.Content) > 0 {
		push(node, "customProperties", set(mapping("id", id, "property", engine), "value", value))
	}
	return node
}

func metric(on *yaml.Node, rule declared.Rule, name, flag string, arguments *yaml.Node) bool {
	if on == nil {
		return false
	}
	if flag != "" {
		set(on, flag, plain("true"))
	}
	check := mapping("metric", name)
	if arguments != nil {
		set(check, "arguments", arguments)
	}
	severity := "error"
	if cmp.Or(rule.Action, declared.Warn) == declared.Warn {
		severity = "warning"
	}
	push(on, "quality", mark(set(set(check, "mustBe", plain("0")), "severity", text(severity)), "", rule))
	return true
}

func isNumeric(property *yaml.Node) bool {
	of := textOf(get(property, "logicalType"))
	return of == "integer" || of == "number"
}

func constant(property *yaml.Node, value string) *yaml.Node {
	if isNumeric(property) && number.MatchString(value) || textOf(get(property, "logicalType")) == "boolean" && (value == "true" || value == "false") {
		return plain(value)
	}
	return text(value)
}

// bounds can write one range of a column.
func bounds(property *yaml.Node, rule declared.Rule) bool {
	of := textOf(get(property, "logicalType"))
	if get(property, "logicalTypeOptions") != nil || !isNumeric(property) && of != "date" && of != "timestamp" {
		return false
	}
	options, r := mapping(), rule.Range
	for _, bound := range [][2]string{{"minimum", r.Min}, {"exclusiveMinimum", r.Above}, {"maximum", r.Max}, {"exclusiveMaximum", r.Below}} {
		if bound[1] == "" {
			continue
		}
		if isNumeric(property) && !number.MatchString(bound[1]) {
			return false
		}
		set(options, bound[0], constant(property, bound[1]))
	}
	mark(set(property, "logicalTypeOptions", options), "", rule)
	return true
}

func (e *exporter) relationship(rule declared.Rule) bool {
	r := rule.Reference
	table, _ := cdc.ParseTableName(r.Table) // It has been validated.
	names := slices.Concat(r.Columns, r.To, []string{table.Name, e.table.Name})
	if slices.ContainsFunc(names, func(name string) bool { return !identifier.MatchString(name) }) {
		return false
	}
	other := e.objectOf(table)
	if other == nil {
		return false
	}
	for _, name := range r.To {
		if other != e.object && named(get(other, "properties"), name) == nil {
			push(other, "properties", mapping("name", name))
		}
	}
	relationship := mapping("type", "foreignKey")
	set(relationship, "from", sequence(r.Columns, func(name string) *yaml.Node { return text(e.table.Name + "." + name) }))
	set(relationship, "to", sequence(r.To, func(name string) *yaml.Node { return text(table.Name + "." + name) }))
	push(e.object, "relationships", mark(relationship, "", rule))
	return true
}

func (e *exporter) latency(id string, rule declared.Rule) bool {
	f, element := rule.Freshness, e.table.Name
	if f.Column != "" {
		element += "." + f.Column
	}
	if !identifier.MatchString(e.table.Name) || f.Column != "" && !identifier.MatchString(f.Column) || f.Within%time.Second != 0 {
		return false
	}
	for _, unit := range []string{"d", "h", "min", "s"} {
		if f.Within%units[unit] == 0 {
			agreement := set(mapping("id", id, "property", "latency"), "value", plain(strconv.FormatInt(int64(f.Within/units[unit]), 10)))
			push(e.root, "slaProperties", set(set(agreement, "unit", text(unit)), "element", text(element)))
			break
		}
	}
	mark(e.root, id, rule)
	return true
}
