package odcs

import (
	"cmp"
	"math/big"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts/internal/declared"
)

const day = 24 * time.Hour

// units lacks m, which may be minutes or months.
var units = map[string]time.Duration{
	"s": time.Second, "sec": time.Second, "second": time.Second, "seconds": time.Second,
	"min": time.Minute, "minute": time.Minute, "minutes": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hour": time.Hour, "hours": time.Hour,
	"d": day, "day": day, "days": day, "w": 7 * day, "week": 7 * day, "weeks": 7 * day,
	"y": 365 * day, "yr": 365 * day, "year": 365 * day, "years": 365 * day,
}

// locate finds a column that is spelled object.property or schema/id/properties/id.
func (m *importer) locate(reference string) (table cdc.TableName, column string, ok bool) {
	objects := get(m.root, "schema")
	if parts := strings.Split(strings.TrimPrefix(reference, "/"), "/"); len(parts) == 4 && parts[0] == "schema" && parts[2] == "properties" {
		object := identified(objects, parts[1])
		property := identified(get(object, "properties"), parts[3])
		return m.tableOf(object), physical(property), property != nil
	}
	parts := strings.Split(reference, ".")
	if len(parts) != 2 || strings.ContainsAny(reference, "/#,") {
		return table, "", false
	}
	object := named(objects, parts[0])
	if object == nil {
		return cdc.TableName{Namespace: m.table.Namespace, Name: parts[0]}, parts[1], true
	}
	return m.tableOf(object), cmp.Or(physical(named(get(object, "properties"), parts[1])), parts[1]), true
}

func identified(list *yaml.Node, id string) *yaml.Node {
	for _, item := range itemsOf(list) {
		if textOf(get(item, "id")) == id {
			return item
		}
	}
	return nil
}

// side reads one end of a relationship, whose columns have to be of one table.
func (m *importer) side(relationship *yaml.Node, key string) (table cdc.TableName, columns []string) {
	references, _ := m.values(relationship, key)
	if one := m.take(relationship, key); one != "" {
		references = []string{one}
	}
	for i, reference := range references {
		of, column, ok := m.locate(reference)
		if !ok || i > 0 && of != table {
			return table, nil
		}
		table, columns = of, append(columns, column)
	}
	return table, columns
}

// relationship reads one of a column, or of the table if column is empty.
func (m *importer) relationship(relationship *yaml.Node, column string) {
	from, columns := m.table, []string{column}
	if column == "" {
		from, columns = m.side(relationship, "from")
	}
	table, to := m.side(relationship, "to")
	if cmp.Or(m.take(relationship, "type"), "foreignKey") != "foreignKey" || from != m.table || columns == nil || to == nil {
		m.refuse(relationship, "it is not a foreign key from columns of this table to those of one table in this document; write a reference rule")
		return
	}
	rule := m.marked(relationship, "")
	rule.Reference = &declared.Reference{Columns: columns, Table: table.String(), To: to}
	m.add(relationship, rule)
}

func (m *importer) agreement(agreement *yaml.Node) {
	if property := strings.ToLower(m.take(agreement, "property")); property != "latency" && property != "ly" && property != "freshness" {
		m.refuse(agreement, "of the service levels, Weir checks only latency")
		return
	}
	within, ok := duration(m.take(agreement, "value"), m.take(agreement, "unit"))
	if !ok {
		m.refuse(agreement, "it is not a number of s, min, h, d, w or y, of less than 292 years")
		return
	}
	ours := false
	for element := range strings.SplitSeq(cmp.Or(m.take(agreement, "element"), m.take(m.root, "slaDefaultElement")), ",") {
		element = strings.TrimSpace(element)
		table, column := m.table, element
		if object := named(get(m.root, "schema"), element); object != nil {
			table, column = m.tableOf(object), ""
		} else if strings.ContainsAny(element, "./") {
			if table, column, ok = m.locate(element); !ok {
				m.refuse(agreement, "its element %.80q is not a column in this document; write a freshness rule", element)
				return
			}
		} else if element != "" {
			column = cmp.Or(physical(named(get(m.object, "properties"), element)), element)
		}
		if table == m.table {
			rule := m.marked(m.root, m.take(agreement, "id"))
			rule.Freshness, ours = &declared.Freshness{Column: column, Within: within}, true
			m.add(agreement, rule)
		}
	}
	if !ours {
		m.refused[agreement] = Omission{Reason: "it is about another table, whose rules are imported apart"}
	}
}

func duration(value, unit string) (time.Duration, bool) {
	each, known := units[strings.ToLower(unit)]
	if !known || !number.MatchString(value) {
		return 0, false
	}
	exact, _ := new(big.Rat).SetString(value)
	exact.Mul(exact, big.NewRat(int64(each), 1))
	return time.Duration(exact.Num().Int64()), exact.IsInt() && exact.Num().IsInt64()
}
