package follow

import (
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/fetch"
)

// view lets rows in doubt be read as they are at a cut, and not ahead of it.
//
// Rows that are read as they are now must wait for the stream, which meanwhile
// may bring new doubts, and so on for ever. A view is opened first instead, and
// is used when the stream has reached it. That is exact unless a transaction of
// the moment of its opening matters to it, and then another is opened.
type view struct {
	*fetch.View
	tables  []*table
	spoiled bool
}

// openView leaves none open where there can be none.
func (f *follower) openView() {
	var tables []*table
	for _, t := range f.sortedTables() {
		if t.doubts != nil && t.read == nil {
			tables = append(tables, t)
		}
	}
	var names []cdc.TableName
	for i := 0; i < len(tables); i++ {
		if tables[i].Definition.Engine != "innodb" {
			return
		}
		names = append(names, tables[i].name)
		for _, l := range f.childrenOf(tables[i].name) {
			if !l.child.Silent && !slices.Contains(tables, l.child) {
				tables = append(tables, l.child)
			}
		}
	}
	if len(names) == 0 || len(names) > fetch.MaxViewTables || !f.position.ByGTID || !f.surveyed {
		return
	}
	opened, err := f.Pool.OpenView(f.ctx, names, f.bookmarkPosition())
	if err != nil {
		f.Logger.DebugContext(f.ctx, "no view can be opened", "problem", err)
		return
	}
	f.view = &view{View: opened, tables: tables}
}

func (f *follower) closeView() {
	if f.view != nil {
		f.view.Close()
		f.view = nil
	}
}

// checkView is called at the end of each transaction while a view is open.
func (f *follower) checkView() {
	txn, v := &f.txn, f.view
	matters := txn.unlogged || slices.ContainsFunc(v.tables, func(t *table) bool { return t.touchedIn == txn.serial })
	v.spoiled = v.spoiled || matters && !v.Shows(txn.id, f.decoder.At)
}

// viewIsExact reports whether the view has every table in doubt as it is at the last boundary.
func (f *follower) viewIsExact() bool {
	if f.view == nil || f.view.spoiled || f.at.Compare(f.view.High) < 0 {
		return false
	}
	for _, t := range f.tables {
		if t.doubts != nil && t.read == nil && !slices.Contains(f.view.tables, t) {
			return false
		}
	}
	return true
}
