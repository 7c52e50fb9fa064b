package mysql

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	protocol "github.com/go-mysql-org/go-mysql/mysql"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/ddl"
	"github.com/weir/weir/cdc/mysql/internal/fetch"
	"github.com/weir/weir/cdc/mysql/internal/rows"
	"github.com/weir/weir/cdc/mysql/internal/server"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

// tableSurvey sorts tables by what there is to say about them.
type tableSurvey struct {
	unreadable, fit, keyless, cascading, parents []cdc.TableName
	unfit                                        checklist
	size                                         workload
}

func (l *checklist) checkTables(conn *server.Conn, settings server.Settings, tables []cdc.TableName) (workload, error) {
	if len(tables) == 0 {
		return workload{}, nil
	}
	var survey tableSurvey
	for _, table := range tables {
		if err := survey.add(conn, settings, table); err != nil {
			return workload{}, err
		}
	}

	for _, database := range databasesOf(survey.unreadable) {
		l.refuse("tables", fmt.Sprintf("user %s may not read all of %s", conn.Address.User, listTables(tablesIn(database, survey.unreadable))),
			"run: "+conn.Address.Grant("SELECT", server.QuoteName(database)+".*"))
	}
	if len(survey.unreadable) == 0 {
		l.pass("tables", fmt.Sprintf("the user may read %s: %s", english.Plural(len(tables), "table", ""), listTables(tables)))
	}
	if *l = append(*l, survey.unfit...); len(survey.fit) == len(tables) {
		l.pass("column types", "every column has an Iceberg type")
	}
	if len(survey.keyless) > 0 {
		l.warn("keys", "no key identifies the rows of "+listTables(survey.keyless)+", so a snapshot takes a brief lock and cannot resume midway",
			"add a primary key if you can; the copy is exact without one")
	} else if len(survey.fit) == len(tables) {
		l.pass("keys", "every table has one")
	}
	if len(survey.cascading) > 0 {
		l.warn("foreign keys", "cascades change "+listTables(survey.cascading)+" without a trace in the binlog, so Weir reads rows again after one",
			"expect those reads, or let the application change the child rows itself")
	}
	l.checkParents(conn, settings, survey.parents, tables)
	if settings.GTIDs() {
		return survey.size, l.checkLocks(conn, survey.keyless)
	}
	return survey.size, l.checkLocks(conn, survey.fit)
}

func (s *tableSurvey) add(conn *server.Conn, settings server.Settings, table cdc.TableName) error {
	statement, err := conn.ShowCreate(table)
	if err == nil {
		_, err = conn.Query("SELECT * FROM " + server.QuoteTable(table) + " LIMIT 0")
	}
	switch {
	case server.Denied(err):
		s.unreadable = append(s.unreadable, table)
		return nil
	case server.Missing(err): // It was dropped a moment ago.
		return nil
	case err != nil:
		return err
	}

	session := fetch.Session(settings)
	session.Database = table.Namespace
	definition, err := ddl.ParseCreateTable(statement, session)
	if err == nil {
		_, err = rows.NewLayout(definition)
	}
	if err != nil {
		problem, ok := errors.AsType[*cdc.Problem](err)
		if !ok {
			problem = &cdc.Problem{Cause: err.Error(), Remedy: "leave the table out of `tables`"}
		}
		s.unfit.refuse("column types", fmt.Sprintf("%s cannot be copied: %s", table, problem.Cause), problem.Remedy)
		return nil
	}
	size, err := conn.EstimateSize(table)
	if err != nil {
		return err
	}
	s.size.add(size, definition)
	s.fit = append(s.fit, table)
	if definition.KeyIndex() == nil {
		s.keyless = append(s.keyless, table)
	}
	if parents := cascadingParents(definition); len(parents) > 0 {
		s.cascading, s.parents = append(s.cascading, table), append(s.parents, parents...)
	}
	return nil
}

func cascadingParents(definition *tabledef.Table) (parents []cdc.TableName) {
	for _, key := range definition.ForeignKeys {
		if key.OnDelete != tabledef.Restrict || key.OnUpdate != tabledef.Restrict {
			parents = append(parents, key.Parent)
		}
	}
	return parents
}

// checkParents climbs through the tables that are not followed but pass cascades on.
func (l *checklist) checkParents(conn *server.Conn, settings server.Settings, parents, followed []cdc.TableName) {
	for i := 0; i < len(parents); i++ {
		if slices.Contains(followed, parents[i]) || slices.Contains(parents[:i], parents[i]) {
			continue
		}
		if definition, err := fetch.Definition(conn, settings, parents[i]); err == nil {
			parents = append(parents, cascadingParents(definition)...)
		} else if server.Denied(err) {
			l.refuse("foreign keys", fmt.Sprintf("user %s may not see %s, whose cascades reach a table that is followed", conn.Address.User, parents[i]),
				"run: "+conn.Address.Grant("SELECT", server.QuoteTable(parents[i])))
		}
	}
}

// checkLocks tries to lock a table that does not exist. The server checks the
// privilege first, and no writer is held up.
func (l *checklist) checkLocks(conn *server.Conn, tables []cdc.TableName) error {
	for _, database := range databasesOf(tables) {
		nothing := server.QuoteTable(cdc.TableName{Namespace: database, Name: "_weir_no_such_table"})
		needy := listTables(tablesIn(database, tables))
		switch err := conn.Exec("LOCK TABLES "+nothing+" READ", "UNLOCK TABLES"); {
		case server.Code(err) == protocol.ER_DBACCESS_DENIED_ERROR:
			l.refuse("lock grants", fmt.Sprintf("user %s may not take the lock that a snapshot of %s needs", conn.Address.User, needy),
				"run: "+conn.Address.Grant("LOCK TABLES", server.QuoteName(database)+".*"))
		case err != nil && server.Code(err) == 0:
			return err
		default:
			l.pass("lock grants", "the user may lock "+needy)
		}
	}
	return nil
}

func tablesIn(database string, tables []cdc.TableName) []cdc.TableName {
	return slices.DeleteFunc(slices.Clone(tables), func(table cdc.TableName) bool { return table.Namespace != database })
}

func listTables(tables []cdc.TableName) string {
	const most = 5
	var names []string
	for _, table := range tables[:min(len(tables), most)] {
		names = append(names, table.String())
	}
	if len(tables) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(tables)-most)
	}
	return strings.Join(names, ", ")
}
