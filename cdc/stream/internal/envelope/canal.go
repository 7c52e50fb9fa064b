package envelope

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/values"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/typed"
)

// maxRows bounds the changes of a message, each of which takes far more room than its text may.
const maxRows = 100_000

var (
	errRows     = fmt.Errorf("the message has more than %d rows", maxRows)
	errNotCanal = errors.New("the record is not a flat message of Canal: it has no known type; set canal.mq.flatMessage to true")
	errNoData   = errors.New("the message has no row in data")
	errOld      = errors.New("the message has not as many rows in old as in data")
)

func (d *decoder) canal(message *doc.Change) error {
	m := message.Row
	change := doc.Change{
		Table:      cdc.TableName{Namespace: textOf(m, "database"), Name: textOf(m, "table")},
		KeyColumns: namesIn(m.Member("pkNames")),
		Time:       timeOf(m, "es", values.Millis),
	}
	kind := textOf(m, "type")
	switch kind {
	case "INSERT", "UPDATE", "INIT":
	case "DELETE":
		change.Op = doc.Delete
	case "TRUNCATE":
		change.Op = doc.Truncate
		d.changes = append(d.changes, change)
		return nil
	case "QUERY", "GTID", "XACOMMIT", "XAROLLBACK", "MHEARTBEAT", "TIDB_WATERMARK":
		return nil
	default:
		if typed.Top(m.Member("isDdl")).Int == 0 {
			return errNotCanal
		}
		return nil
	}

	t, err := d.canalTable(m.Member("mysqlType"))
	if err != nil {
		return err
	}
	change.Declared = t.rowType()
	rows, olds := slices.Collect(typed.Inner(m.Member("data"))), slices.Collect(typed.Inner(m.Member("old")))
	if len(rows) == 0 {
		return errNoData
	}
	if len(rows) > maxRows {
		return errRows
	}
	if kind != "UPDATE" || len(olds) == 0 {
		olds = make([]doc.Doc, len(rows))
	} else if len(olds) != len(rows) {
		return errOld
	}
	for i, row := range rows {
		if !isObject(row) {
			return errNoData
		}
		if change.Op == doc.Put {
			err = d.put(&change, t, row, olds[i])
		} else {
			change.Row, err = t.convert(&d.out, row, change.KeyColumns...)
		}
		if err != nil {
			return err
		}
		d.changes = append(d.changes, change)
	}
	return nil
}

func (d *decoder) canalTable(types doc.Doc) (*table, error) {
	if kind := typed.Top(types).Kind; kind != doc.Object && kind != doc.Map {
		return nil, nil
	}
	return d.tables.spelled(types, func() (*table, error) {
		var columns []*column
		var budget typed.Budget
		for spelled := range typed.Inner(types) {
			if err := budget.Spend(0); err != nil {
				return nil, fmt.Errorf("the message's mysqlType cannot be used: %w", err)
			}
			columns = append(columns, mysqlColumn(strings.Clone(spelled.Nodes[0].Text), d.zone).named(strings.Clone(spelled.Nodes[0].Name)))
		}
		return newTable(columns), nil
	})
}
