package envelope

import (
	"errors"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/typed"
)

var errNotMaxwell = errors.New("the record is not a message of Maxwell: it has no known type")

// maxwell leaves the types to inference, since its messages have none.
func (d *decoder) maxwell(message *doc.Change) (err error) {
	m, row := message.Row, message.Row.Member("data")
	change := doc.Change{
		Table:      cdc.TableName{Namespace: textOf(m, "database"), Name: textOf(m, "table")},
		KeyColumns: namesIn(m.Member("primary_key_columns")),
		Time:       timeOf(m, "ts", values.Seconds),
	}
	switch textOf(m, "type") {
	case "insert", "update", "bootstrap-insert":
	case "delete":
		change.Op = doc.Delete
	case "bootstrap-start", "bootstrap-complete", "heartbeat",
		"database-create", "database-alter", "database-drop", "table-create", "table-alter", "table-drop":
		return nil
	default:
		return errNotMaxwell
	}
	if !isObject(row) {
		return errNoData
	}
	if change.KeyColumns == nil {
		change.KeyColumns = maxwellKey(message.Key, row)
	}
	var untyped *table
	if change.Row, err = untyped.convert(&d.out, row); err == nil && change.Op == doc.Put {
		change.Before, err = d.before(untyped, row, m.Member("old"), change.KeyColumns)
	}
	if count := dropZeroDates(change.Row); change.Op == doc.Put {
		change.NulledDates = count
	}
	dropZeroDates(change.Before)
	d.changes = append(d.changes, change)
	return err
}

// maxwellKey finds the columns that a record's key names, in lower case, as "pk.id".
func maxwellKey(key, row doc.Doc) (columns []string) {
	for part := range typed.Inner(key) {
		name, ok := strings.CutPrefix(part.Nodes[0].Name, "pk.")
		if !ok {
			continue
		}
		// MySQL has no more parts in a key, and so this search is bounded.
		const maxKeyParts = 32
		if len(columns) == maxKeyParts {
			return nil
		}
		for value := range typed.Inner(row) {
			if strings.EqualFold(value.Nodes[0].Name, name) {
				name = value.Nodes[0].Name
				break
			}
		}
		columns = append(columns, name)
	}
	return columns
}

var zeroDates = []string{"0000-00-00", "0000-00-00 00:00:00"}

func dropZeroDates(row doc.Doc) (count int) {
	for value := range typed.Inner(row) {
		node := &value.Nodes[0]
		if date, fraction, _ := strings.Cut(node.Text, "."); isText(*node) && slices.Contains(zeroDates, date) && strings.Trim(fraction, "0") == "" {
			*node = doc.Node{Name: node.Name}
			count++
		}
	}
	return count
}
