package flow

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/shape"
)

// recordKeyColumn holds a record's key that is a single value.
const recordKeyColumn = "record_key"

// maxRoutes bounds the cache of routes, since each file is a stream.
const maxRoutes = 4096

type table struct {
	storedTable
	// Table and rule are nil while no rule is known to lead here.
	*shape.Table
	rule *rule
	// envelopeKey is the last of an envelope's that was found to be the table's.
	envelopeKey []string
	// good counts the rows of this run.
	good int
	// truncated waits for the next flush, and delivered says that the open cut has something of it.
	truncated, delivered bool
}

type router struct {
	tables  map[cdc.TableName]*table
	ordered []*table
	counts  map[*rule]int
	routes  map[routeKey]*route
	// last spares most records the map.
	last *route
	// good counts the rows of this run.
	good int
}

type routeKey struct {
	stream string
	table  cdc.TableName
}

// route is what a stream and an envelope's table lead to. It has a table once that exists, unless a field names it.
type route struct {
	routeKey
	rule  *rule
	table *table
}

func (r *run) routeOf(it *item) *route {
	key := routeKey{it.stream, it.Table}
	if r.last == nil || r.last.routeKey != key {
		if r.last = r.routes[key]; r.last == nil {
			if len(r.routes) == maxRoutes {
				clear(r.routes)
			}
			key = routeKey{strings.Clone(key.stream), cloneName(key.table)}
			r.last = &route{routeKey: key, rule: ruleOf(r.rules, key.stream)}
			r.routes[key] = r.last
		}
	}
	return r.last
}

func cloneName(name cdc.TableName) cdc.TableName {
	return cdc.TableName{Namespace: strings.Clone(name.Namespace), Name: strings.Clone(name.Name)}
}

// nameOf returns the table that a change goes to, or else what it lacks for that.
func (r *run) nameOf(it *item, rule *rule) (_ cdc.TableName, lacks string) {
	switch {
	case rule.Into != "":
		return rule.into.fill(it.stream, it.Change)
	case it.Table.Name != "":
		return unreserved(cmp.Or(safeName(it.Table.Namespace), r.pipeline), safeName(it.Table.Name)), ""
	}
	return unreserved(r.pipeline, cmp.Or(safeName(strings.ToLower(it.stream)), "records")), ""
}

// find sets the table of a change. One that is new, and exists only once a row fits it, is made only for a put.
func (r *run) find(it *item) (*failure, error) {
	way := r.routeOf(it)
	if it.rule, it.table = way.rule, way.table; it.table != nil {
		return nil, nil
	}
	name, lacks := r.nameOf(it, way.rule)
	if lacks != "" {
		return unrouted(way.rule, lacks, fmt.Sprintf("%s is missing, which names the table in %s", lacks, way.rule.Into), "an `into` that does not need it"), nil
	}
	if it.table = r.tables[name]; it.table == nil {
		return r.draft(it, way, name)
	}
	if it.table.Table == nil {
		if it.table.Stream, r.state = way.stream, nil; r.counts[way.rule] >= way.rule.MaxTables {
			it.table = nil
			return tooManyTables(way.rule), nil
		}
		if err := r.bind(it.table, way.rule); err != nil {
			return nil, err
		}
	}
	if len(way.rule.fields) == 0 {
		way.table = it.table
	}
	return nil, nil
}

func tooManyTables(rule *rule) *failure {
	return unrouted(rule, "", fmt.Sprintf("the streams %q have their %d tables", cmp.Or(rule.Match, "*"), rule.MaxTables), "a higher `max_tables`")
}

func (r *run) draft(it *item, way *route, name cdc.TableName) (_ *failure, err error) {
	rule := way.rule
	if it.Op != doc.Put {
		return nil, nil
	}
	if r.counts[rule] >= rule.MaxTables {
		return tooManyTables(rule), nil
	}
	t := &table{storedTable: storedTable{Name: cloneName(name), Stream: way.stream}, rule: rule}
	key, options := rule.Key, rule.options
	if len(key) == 0 && rule.Mode != modeAppend {
		key = it.KeyColumns
	}
	if t.RecordKey = len(key) == 0 && rule.Mode == modeUpsert; t.RecordKey {
		if key, options = columnsOfKey(it.Key, options); len(key) == 0 {
			return unrouted(rule, "$key", "the record has no key, which an upsert needs", "a `key`"), nil
		}
	}
	// An envelope's table without a key still has updates and deletes, which give the whole old row.
	appendOnly := len(key) == 0 && (rule.Mode == modeAppend || it.Table.Name == "")
	if err := r.checkRouting(t.Name, rule); err != nil {
		return nil, err
	}
	t.Table, err = shape.New(t.Name, key, appendOnly, r.optionsOf(t.Name, options), r.screenOf(t.Name))
	it.table = t
	return nil, err
}

// columnsOfKey keeps a single value as text or bytes, since a key has no type to go by.
func columnsOfKey(key doc.Doc, options *shape.Options) (names []string, _ *shape.Options) {
	if len(key.Nodes) == 0 {
		return nil, options
	}
	if key.Nodes[0].Kind == doc.Object {
		for i := 1; i < len(key.Nodes); i += int(key.Nodes[i].Size) + 1 {
			names = append(names, key.Nodes[i].Name)
		}
		return names, options
	}
	own := *options
	if kind, untyped := map[doc.Kind]cdc.Kind{doc.String: cdc.String, doc.Number: cdc.String, doc.Cell: cdc.String, doc.Bytes: cdc.Binary}[key.Nodes[0].Kind]; untyped {
		own.Pins = slices.Concat([]shape.Pin{{Path: shape.Path{{Name: recordKeyColumn}}, Type: cdc.Type{Kind: kind}}}, own.Pins)
	}
	return []string{recordKeyColumn}, &own
}

func (r *run) admit(t *table) {
	r.tables[t.Name], r.ordered = t, append(r.ordered, t)
	r.counts[t.rule]++
}

func (r *run) screenOf(name cdc.TableName) shape.Screen {
	if !r.screen.Screens() {
		return func(string) cdc.Cover { return cdc.Shown }
	}
	return func(column string) cdc.Cover { return r.screen.Cover(name, column) }
}

func (r *run) checkRouting(name cdc.TableName, rule *rule) error {
	for _, path := range rule.fields {
		if r.screen.Cover(name, path[0].Name) != cdc.Shown {
			return rule.refuse("route by another field, or take it out of the rules under tables", "the tables' names would show %s, which a rule conceals", path)
		}
	}
	return nil
}

// bind takes up a stored table under a rule.
func (r *run) bind(t *table, rule *rule) (err error) {
	if t.Table, err = shape.Restore(t.Name, t.Shape, r.optionsOf(t.Name, rule.options), r.screenOf(t.Name)); err != nil {
		if _, known := errors.AsType[*cdc.Problem](err); known {
			return err
		}
		return unreadable(err)
	}
	t.rule = rule
	r.counts[rule]++
	if appendOnly := t.Schema().AppendOnly; len(rule.Key) > 0 && !t.HasKey(rule.Key) || rule.Mode == modeAppend && !appendOnly || rule.Mode == modeUpsert && appendOnly {
		return rule.refuse("take that change back, or send the records into a new table", "%s has rows under the key (%s), and key or mode now says otherwise", t.Name, strings.Join(t.Key(), ", "))
	}
	return nil
}
