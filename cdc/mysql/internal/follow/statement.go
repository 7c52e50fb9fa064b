package follow

import (
	"bytes"
	"slices"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/internal/pattern"
	"github.com/weir/weir/cdc/mysql/internal/binlog"
	"github.com/weir/weir/cdc/mysql/internal/ddl"
	"github.com/weir/weir/cdc/mysql/internal/fetch"
)

func (f *follower) statement(e *binlog.Event) error {
	query, err := e.Query()
	if err != nil {
		return err
	}
	// The server spells these itself.
	if string(query.Text) == "BEGIN" {
		f.txn.grouped = true
		return nil
	} else if name, ok := bytes.CutPrefix(query.Text, []byte("SAVEPOINT ")); ok && f.txn.grouped {
		f.setSavepoint(savepointName(name))
		return nil
	}
	logged := query.Session(f.decoder.MariaDB)
	statement := ddl.Interpret(query.UTF8(logged), f.sessionOf(logged), &f.catalog)
	switch statement.Kind {
	case ddl.Harmless, ddl.XAEnd:
	case ddl.Begin:
		f.txn.grouped = true
	case ddl.Commit:
		return f.commit()
	case ddl.Rollback:
		f.txn.grouped = false
		err = f.rollBackBlindly()
	case ddl.RollbackToSavepoint:
		err = f.rollBackTo(savepointName(bytes.TrimPrefix(query.Text, []byte("ROLLBACK TO "))))
	case ddl.XAStart:
		f.txn.grouped, f.txn.held = true, &heldEvents{xa: true}
	case ddl.XACommit:
		if statement.OnePhase {
			return f.commit()
		}
		return f.commitXA(statement.XID)
	case ddl.XARollback:
		delete(f.prepared, statement.XID)
		f.txn.grouped, f.txn.held = false, nil
	case ddl.Write:
		f.writtenAsText(statement.Targets, logged.Databases)
	case ddl.Schema:
		f.txn.grouped = f.txn.grouped || statement.OpensTransaction
		err = f.evolve(statement.Effects, f.suspicion(query, statement.Effects))
	default:
		f.doubtAll("the binlog has a statement that Weir does not understand")
	}
	if err != nil {
		return err
	}
	return f.endStatement()
}

func (f *follower) sessionOf(logged binlog.Session) ddl.Session {
	var s ddl.Session
	if f.Pool != nil {
		s = fetch.Session(f.Pool.Settings)
	}
	s.Database, s.SQLMode, s.ImplicitTimestampDefaults = logged.Database, logged.SQLMode, logged.ImplicitTimestampDefaults
	s.ServerCharset, s.ServerVersion, s.MariaDB = logged.ServerCharset, f.decoder.Version, f.decoder.MariaDB
	s.Started, s.Zone = logged.Started, logged.Zone
	return s
}

// suspicion says why a statement's effects cannot be taken at their word, if they cannot.
func (f *follower) suspicion(query binlog.Query, effects []ddl.Effect) string {
	// The server flags every DROP TABLE, but spells that of a temporary table out.
	ambiguous := func(e ddl.Effect) bool { return e.Kind == ddl.Truncate || e.Kind == ddl.Alter || e.Kind == ddl.Rename }
	switch {
	case query.Failed:
		return "a statement on it failed partway"
	case query.Temporary && slices.ContainsFunc(effects, ambiguous):
		return "a statement named either it or a temporary table"
	case f.assumesDefinitions():
		return "its definition changed after start_gtid and before Weir first saw it"
	}
	return ""
}

// checksumTable is where pt-table-checksum writes, always as statements, while it reads every other table.
var checksumTable = cdc.TableName{Namespace: "percona", Name: "checksums"}

// writtenAsText takes a write without row events. Through views, triggers and
// functions it can have reached any table of the databases that it opened.
func (f *follower) writtenAsText(targets []cdc.TableName, databases []string) {
	selfContained := len(targets) == 1 && (targets[0] == checksumTable || pattern.System(targets[0].Namespace))
	reached := false
	for _, t := range f.sortedTables() {
		if !slices.Contains(targets, t.name) && (selfContained || databases != nil && !slices.Contains(databases, t.name.Namespace)) {
			continue
		}
		if held := f.txn.held; held != nil && held.xa {
			held.lose(t.name)
		} else {
			f.staleWithChildren(t, "a session wrote with binlog_format other than ROW")
		}
		if !t.Silent {
			reached = true
			f.cover(t)
		}
	}
	if !reached {
		f.filtered++
	}
}
