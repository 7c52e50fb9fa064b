package follow

import (
	"fmt"
	"strconv"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/binlog"
	"github.com/weir/weir/cdc/mysql/internal/gtid"
	"github.com/weir/weir/cdc/mysql/internal/rows"
)

// maxTableMaps bounds a cache that grows whenever the server reopens a table.
const maxTableMaps = 20_000

// transaction is the one being read.
type transaction struct {
	open bool
	// grouped says that it lasts until a commit, and not just for one statement.
	grouped bool
	// delivered says that some of its rows are on their way, so that no cut can be made.
	delivered bool
	// unlogged says that it changed rows in a way that its events do not show.
	unlogged   bool
	serial     uint64
	id         gtid.ID
	position   string
	unixMicros int64
	// held is set while its events are kept back.
	held *heldEvents

	committedMicros int64
	// cascades counts the events that may have caused one.
	cascades uint64
	// prefix is the text of the last stream of ids.
	stream gtid.Stream
	prefix []byte
}

func (f *follower) visit(e *binlog.Event) error {
	switch e.Type {
	case binlog.TypeGTID, binlog.TypeAnonymousGTID, binlog.TypeTaggedGTID, binlog.TypeMariaDBGTID:
		opening, err := e.Opening()
		if err != nil {
			return err
		}
		if f.txn.open {
			return errUnfinished
		}
		f.begin(opening)
		return nil
	case binlog.TypeFormat, binlog.TypeRotate, binlog.TypeHeartbeat, binlog.TypePreviousGTIDs:
		return f.visitFrame(e)
	}
	if e.Inert() {
		return f.passBoundary()
	}
	if !f.txn.open {
		f.begin(binlog.Opening{ID: gtid.ID{Stream: gtid.Stream{MariaDB: f.decoder.MariaDB}}, UnixMicros: int64(e.UnixSeconds) * 1e6})
	}
	switch {
	case e.Type == binlog.TypeTableMap:
		return f.tableMap(e.Body)
	case rows.IsRowsEvent(e.Type):
		return f.rowsEvent(e.Type, e.Body)
	case e.Type == binlog.TypeXID:
		return f.commit()
	case e.Type == binlog.TypeQuery, e.Type == binlog.TypeLoad:
		return f.statement(e)
	case e.Type == binlog.TypeXAPrepare:
		return f.prepareXA(e)
	case e.Type == binlog.TypeIncident:
		f.doubtAll("the server logged that changes may be missing from its binlog")
	default:
		f.doubtAll(fmt.Sprintf("the binlog has an event of type %d, which Weir does not know", e.Type))
	}
	return f.endStatement()
}

var errUnfinished = fmt.Errorf("%w: a transaction has no end", binlog.ErrCorrupt)

// visitFrame takes the events that belong to no transaction.
func (f *follower) visitFrame(e *binlog.Event) (err error) {
	d, from := &f.decoder, f.start.Position
	switch {
	case f.txn.open && (f.Pool == nil || e.Type != binlog.TypeHeartbeat):
		return errUnfinished
	case e.Type == binlog.TypeFormat && d.File == from.File && from.FileCreated != 0 && d.Created != from.FileCreated:
		return &cdc.Problem{
			Cause:  fmt.Sprintf("%s is not the file of that name that Weir had been reading, so the server was reset, restored or replaced", d.File),
			Remedy: "go back to the server or files that it had, or " + Abandon(from.String()), Permanent: true,
		}
	case e.Type == binlog.TypePreviousGTIDs && !f.position.ByGTID && (f.Pool == nil || f.Pool.Settings.GTIDs()):
		// The head of a file is where GTIDs that were turned on can be taken up.
		if f.gtids, err = e.PreviousGTIDs(); err != nil {
			return err
		}
		f.position.ByGTID = true
	case e.Type == binlog.TypeHeartbeat && f.Pool == nil && !f.surveyed:
		f.surveyed, f.unscheduled = true, true
	}
	if !f.connected && e.Type != binlog.TypeRotate {
		f.connected = true
		f.wantCut()
	}
	return f.passBoundary()
}

func (f *follower) begin(opening binlog.Opening) {
	txn := &f.txn
	txn.open, txn.grouped, txn.id, txn.unixMicros = true, opening.Grouped, opening.ID, opening.UnixMicros
	txn.serial, txn.unlogged = txn.serial+1, false
	if opening.ID.Number == 0 {
		txn.position = f.decoder.File + ":" + strconv.FormatInt(f.decoder.Start, 10)
	} else {
		if txn.prefix == nil || txn.stream != opening.ID.Stream {
			txn.stream, txn.prefix = opening.ID.Stream, append(make([]byte, 0, 128), opening.ID.Prefix()...)
		}
		txn.position = string(strconv.AppendUint(txn.prefix, opening.ID.Number, 10))
	}
	// A file may end anywhere, and what precedes the transaction that it ends in should count.
	if opening.XA || f.Pool == nil {
		txn.held = &heldEvents{xa: opening.XA}
	}
}

func (f *follower) endStatement() error {
	if f.txn.grouped {
		return nil
	}
	return f.commit()
}

func (f *follower) commit() error {
	txn := &f.txn
	if txn.held != nil {
		if err := f.release(); err != nil {
			return err
		}
	}
	if f.view != nil {
		f.checkView()
	}
	if txn.id.Number != 0 {
		f.gtids.Add(txn.id)
	} else if !txn.id.MariaDB {
		f.position.ByGTID = false
	}
	txn.open, txn.delivered, txn.committedMicros = false, false, txn.unixMicros
	if len(f.maps) > maxTableMaps {
		clear(f.maps)
	}
	return f.passBoundary()
}

func (f *follower) passBoundary() error {
	if f.txn.open {
		return nil
	}
	d := &f.decoder
	if d.At.Compare(f.at) > 0 {
		f.at = d.At
	}
	if d.At.Compare(f.resumedAt) >= 0 && d.File != "" {
		if d.File != f.position.File || d.Created != 0 {
			f.position.FileCreated = d.Created
		}
		f.position.File, f.position.Offset = d.File, d.At.Offset
	}
	return f.atBoundary()
}
