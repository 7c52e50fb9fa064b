package routing

import (
	"cmp"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules/internal/ruleset"
)

// Pin says where the lake has the values of a source table, just as the source gave them.
type Pin struct {
	Table cdc.TableName `json:"table"`
	Shard string        `json:"shard,omitempty"`
	// Columns has the lake's columns by the source's ids.
	Columns map[int]cdc.Column `json:"columns"`
}

// mirrored reports whether the lake's rows of a feed are the source's, one for one.
func (f *feed) mirrored() bool {
	return f.Shaped && f.Void == "" && !f.Swapped && !f.target.Reset && f.target.Mode == ruleset.Mirror
}

// pin leaves out the columns that are concealed or ignored.
func (f *feed) pin() Pin {
	pin, shown := Pin{f.target.Name, f.shard(), map[int]cdc.Column{}}, f.target.shown.byID()
	for place, id := range f.Bound {
		if c, ok := shown[id]; ok && c.Form == plain {
			pin.Columns[f.Schema.Columns[place].ID] = c.Column
		}
	}
	return pin
}

// notePins keeps what Pin needs to know of a cut, since decisions may follow before it is asked.
func (m *Machine) notePins(t *target) {
	for _, f := range t.Feeds {
		delete(m.pins, f.Name)
		// A table that is held or stale is not published, and a shard may be held up by another.
		if f.mirrored() && !t.Merged && t.Review == nil {
			if pin := f.pin(); len(pin.Columns) == len(f.Bound) {
				m.pins[f.Name] = pin
			}
		}
	}
}

// Pin returns where all the values of a source table were at the last cut, if they were anywhere.
func (m *Machine) Pin(table cdc.TableName) (Pin, bool) {
	pin, ok := m.pins[table]
	return pin, ok
}

// Recall returns where some columns of a source table are now, if all that it has of them are anywhere.
func (m *Machine) Recall(table cdc.TableName, schema *cdc.Schema) (Pin, bool) {
	f := m.feeds[table]
	if f == nil || !f.mirrored() {
		return Pin{}, false
	}
	pin := f.pin()
	for _, c := range schema.Columns {
		if _, ok := pin.Columns[c.ID]; !ok && f.Schema.Index(c.ID) >= 0 {
			return Pin{}, false
		}
	}
	return pin, true
}

// Replaced returns the arguments of [cdc.Converter] for the lake's table, or no ids if its rows cannot be converted.
func (m *Machine) Replaced(table cdc.TableName, replaced map[int]int) (_ cdc.TableName, inLake map[int]int) {
	f := m.feeds[table]
	// Other shards still fill the old column.
	if f == nil || m.refusal != nil || f.target.Merged || f.target.Review != nil {
		return table, nil
	}
	now, inLake := f.bindings(), map[int]int{}
	for heir, former := range replaced {
		// Nested fields keep the source's ids.
		inLake[cmp.Or(now[heir], heir)] = cmp.Or(f.wasBound[former], former)
	}
	return f.target.Name, inLake
}

// bindings has the lake's ids by the source's.
func (f *feed) bindings() map[int]int {
	ids := map[int]int{}
	for place, id := range f.Bound {
		ids[f.Schema.Columns[place].ID] = id
	}
	return ids
}
