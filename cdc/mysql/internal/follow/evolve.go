package follow

import (
	"cmp"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/ddl"
	"github.com/weir/weir/cdc/mysql/internal/rows"
	"github.com/weir/weir/cdc/mysql/internal/tabledef"
)

// evolve carries out a DDL statement. With a suspicion, the tables that it names are read again instead.
func (f *follower) evolve(effects []ddl.Effect, suspicion string) error {
	f.txn.unlogged = true
	all := f.fatesOf(effects)
	for name, so := range all {
		if suspicion != "" {
			all[name] = fate{from: so.from, doubt: suspicion}
		} else if so.unlessPresent && f.mayHaveMissed() {
			all[name] = fate{doubt: causeNew}
		}
	}
	steps, err := f.prepareSteps(all)
	if err != nil {
		return err
	}
	for _, s := range steps {
		if err := f.take(s); err != nil {
			return err
		}
	}
	if len(steps) == 0 {
		f.filtered++
	}
	for _, e := range effects {
		if f.FollowsDatabase(e.Table.Namespace) && f.noteCollation(e) {
			f.catalogChanged()
		}
	}
	return nil
}

// prepareSteps brings the lake to the state just before the statement, as far as its steps need that.
func (f *follower) prepareSteps(all fates) ([]*step, error) {
	steps := f.planWithSink(all)
	needsCut := func(s *step) bool {
		t := f.tables[s.name]
		return s.action == Rewrite || s.action != Keep && s.action != Reread && t != nil && (t.dirty || t.doubts != nil)
	}
	if f.txn.delivered {
		for _, s := range steps {
			if needsCut(s) {
				s.action, s.cause = Reread, "it changed in the middle of a transaction"
			}
		}
		return steps, nil
	}
	for _, s := range steps {
		if s.action == Alter || s.action == Rewrite {
			if err := f.finishCopy(s.source); err != nil {
				return nil, err
			}
		}
	}
	if steps = f.planWithSink(all); slices.ContainsFunc(steps, needsCut) {
		if err := f.cut(); err != nil {
			return nil, err
		}
	}
	for _, s := range steps {
		if err := f.checkSource(s); err != nil {
			return nil, err
		}
	}
	return steps, nil
}

// checkSource turns a step into a re-read if the rows that it builds on are not sure.
func (f *follower) checkSource(s *step) error {
	source := s.source
	switch {
	case s.action != Alter && s.action != Rewrite:
	case source.doubts != nil || source.withheld || source.ahead.Compare(f.at) > 0:
		s.action, s.cause = Reread, "it changed while some of its rows were being read again"
	case s.action == Alter:
		if source.read != nil && source.read.Began && !s.keepsBounds() {
			s.action, s.cause = Reread, source.read.Cause
		}
	case source.read != nil || f.lookback == nil:
		s.action = Reread
	default:
		pin, err := f.lookback.Pin(f.ctx, source.name)
		if errors.Is(err, cdc.ErrUnavailable) {
			s.action = Reread
			return nil
		}
		s.copy = &lakeCopy{From: source.name, Pin: pin, Schema: source.Schema, Fields: s.fields}
		return err
	}
	return nil
}

// keepsBounds reports whether a read can carry on across an alter, as it can if the key is untouched.
func (s *step) keepsBounds() bool {
	was := s.source
	return was.read.Resumable && slices.EqualFunc(was.layout.Key(), s.layout.Key(), func(old, place int) bool {
		return s.fields[place].From == old &&
			reflect.DeepEqual(was.Definition.Columns[was.layout.Fields()[old].Source], s.definition.Columns[s.layout.Fields()[place].Source])
	})
}

func (f *follower) take(s *step) error {
	t := f.tables[s.name]
	if t == nil {
		t = f.add(s.name)
	}
	switch {
	case s.action == Drop:
		f.drop(t, s.cause)
		return nil
	case s.action == Empty && !t.Silent:
		// Unless the server has been asked, a table that might have been there may have had rows.
		return f.startEmpty(t, s.definition, s.layout, s.unlessPresent && f.Pool == nil, s.cause)
	case s.action == Reread || t.Silent:
		return f.takeBlindly(t, s)
	}
	if t.doubts != nil && s.action == Keep {
		t.doubts.takePartial(t) // Its builder is of the old layout.
	}
	schema, was := s.schema(t), t.Schema
	changes, _ := s.changes()
	if err := f.define(t, s.definition, s.layout); err != nil {
		return err
	}
	if s.action == Rewrite {
		f.beginCopy(t, s, schema)
		return nil
	}
	if t.Flowing = true; !schema.Equal(was) {
		f.giveSchema(t, cdc.TableAltered, schema, strings.Join(changes, ", "))
	}
	if s.action == Alter && t.read != nil {
		f.stopJob(t) // Its chunks that do not count yet may be of either definition.
	}
	return nil
}

func (f *follower) takeBlindly(t *table, s *step) error {
	if s.definition != nil {
		if err := f.define(t, s.definition, s.layout); err != nil || t.Silent {
			return err
		}
	} else {
		f.forgetDefinition(t)
	}
	f.markStale(t, s.cause, s.renamedFrom())
	f.describeAgain(t)
	return nil
}

func (s *step) renamedFrom() cdc.TableName {
	if s.from == s.name {
		return cdc.TableName{}
	}
	return s.from
}

// startEmpty needs the table to have no rows in the next cut.
func (f *follower) startEmpty(t *table, definition *tabledef.Table, layout *rows.Layout, partial bool, cause string) error {
	kind := cdc.TableCreated
	if t.Flowing && t.Definition == definition {
		kind = cdc.TableTruncated
	}
	if err := f.define(t, definition, layout); err != nil {
		return err
	}
	f.makeLive(t)
	schema := t.schemaByName(layout)
	schema.Partial, t.Unused = partial, !partial
	f.giveSchema(t, kind, schema, cause)
	return nil
}

// noteCollation reports whether an effect changed what is known of a database.
func (c *catalog) noteCollation(e ddl.Effect) bool {
	switch database := e.Table.Namespace; {
	case e.Kind == ddl.DropDatabase:
		delete(c.collations, database)
	case e.Kind == ddl.SetDatabaseCharset && (!e.IfNotExists || c.collations[database] == ""):
		c.collations[database] = cmp.Or(e.Collation, e.Charset)
	default:
		return false
	}
	return true
}
