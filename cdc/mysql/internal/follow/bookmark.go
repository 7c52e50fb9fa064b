package follow

import (
	"encoding/json"
	"fmt"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql/internal/binlog"
	"github.com/weir/weir/cdc/mysql/internal/gtid"
	"github.com/weir/weir/cdc/mysql/internal/rows"
)

// bookmarkFormat is the version of both state and progress.
const bookmarkFormat = 1

type state struct {
	Format     int                      `json:"format"`
	Tables     map[cdc.TableName]*table `json:"tables"`
	Collations map[string]string        `json:"collations"`
	RetiredID  int                      `json:"retired_id"`
	Patterns   string                   `json:"patterns"`
}

type progress struct {
	Format int                     `json:"format"`
	Reads  map[cdc.TableName]*read `json:"reads,omitempty"`
	// Ahead has the tables that wait for the stream to reach rows that were read again.
	Ahead        map[cdc.TableName]binlog.Mark `json:"ahead,omitempty"`
	Prepared     map[string]*heldEvents        `json:"prepared,omitempty"`
	AssumedUntil string                        `json:"assumed_until,omitempty"`
}

func (f *follower) bookmark() (b cdc.Bookmark, err error) {
	if f.encoded == nil {
		if f.encoded, err = json.Marshal(state{bookmarkFormat, f.tables, f.collations, f.retiredID, f.patterns}); err != nil {
			return b, err
		}
	}
	p := progress{Format: bookmarkFormat, Reads: map[cdc.TableName]*read{}, Ahead: map[cdc.TableName]binlog.Mark{}, Prepared: map[string]*heldEvents{}}
	for name, t := range f.tables {
		if t.read != nil {
			p.Reads[name] = f.storedRead(t)
		} else if t.withheld {
			p.Ahead[name] = t.ahead
		}
	}
	for xid, held := range f.prepared {
		p.Prepared[xid] = f.storedEvents(held)
	}
	if f.assumesDefinitions() {
		p.AssumedUntil = f.assumedUntil.String()
	}
	b.Position, b.State = f.bookmarkPosition(), f.encoded
	if len(p.Reads)+len(p.Ahead)+len(p.Prepared)+len(p.AssumedUntil) > 0 {
		b.Progress, err = json.Marshal(p)
	}
	return b, err
}

func (f *follower) storedRead(t *table) *read {
	stored := *t.read
	// Doubts are not stored, and neither are the bounds of a key that is masked.
	if t.doubts != nil || stored.After != nil && f.conceals(t, t.layout.Key()...) {
		stored.Resumable, stored.After, stored.Copy = false, nil, nil
	}
	return &stored
}

func decode(content []byte, into any) error {
	if len(content) == 0 {
		return nil
	}
	var version struct {
		Format int `json:"format"`
	}
	err := json.Unmarshal(content, &version)
	if err == nil && version.Format != bookmarkFormat {
		return &cdc.Problem{
			Cause:  fmt.Sprintf("the source's state has format %d, and this release of Weir reads %d", version.Format, bookmarkFormat),
			Remedy: "upgrade Weir", Permanent: true,
		}
	}
	if err == nil {
		err = json.Unmarshal(content, into)
	}
	if err != nil {
		return &cdc.Problem{Cause: "the source's state cannot be read", Remedy: "restore the warehouse from a backup", Permanent: true, Err: err}
	}
	return nil
}

// Tables visits the tables of a bookmark, each with the parents whose cascades reach it.
func Tables(from cdc.Bookmark, visit func(name cdc.TableName, schema *cdc.Schema, parents []cdc.TableName)) error {
	var s state
	err := decode(from.State, &s)
	for name, t := range s.Tables {
		var parents []cdc.TableName
		for _, key := range t.cascadingKeys() {
			parents = append(parents, key.Parent)
		}
		visit(name, t.Schema, parents)
	}
	return err
}

func (f *follower) restore(from cdc.Bookmark) (err error) {
	s := state{Tables: f.tables, Collations: f.collations, RetiredID: f.retiredID}
	p := progress{Prepared: map[string]*heldEvents{}}
	if err := decode(from.State, &s); err != nil {
		return err
	}
	if err := decode(from.Progress, &p); err != nil {
		return err
	}
	f.retiredID, f.patterns, f.prepared = s.RetiredID, s.Patterns, p.Prepared
	if f.gtids, err = gtid.Parse(f.position.GTIDs); err != nil {
		return err
	}
	if p.AssumedUntil != "" {
		if f.assumedUntil, err = gtid.Parse(p.AssumedUntil); err != nil {
			return err
		}
	}
	if f.start.Repositioned != "" {
		f.decide(cdc.Decision{Kind: cdc.SourceRepositioned, Cause: f.start.Repositioned, Position: f.position.String()})
	}
	if f.start.Gap {
		clear(f.prepared)
		clear(f.collations)
		f.patterns = ""
	}
	for name, t := range f.tables {
		t.name, t.read = name, p.Reads[name]
		t.ahead, t.withheld = p.Ahead[name]
		t.incomplete = t.withheld
		if !t.Doubted {
			t.layout, _ = rows.NewLayout(t.Definition)
		}
	}
	for _, t := range f.sortedTables() {
		f.resume(t, from.Position.Server == f.position.Server)
	}
	f.catalogChanged()
	return nil
}

// resume reconciles a stored table with this run's server and patterns.
func (f *follower) resume(t *table, sameServer bool) {
	if t.read != nil {
		f.reading = append(f.reading, t)
	}
	switch follows := f.Follows(t.name); {
	case !follows && !t.Silent:
		f.remove(t)
		f.decide(cdc.Decision{Kind: cdc.TableUnfollowed, Table: t.name, Cause: "the source's patterns no longer match it"})
	case follows && t.Silent:
		f.remove(t)
		f.enrol(t.name)
	case f.start.Gap:
		f.doubt(t, f.start.Repositioned)
	case t.Flowing && (t.layout == nil || !t.fits(t.layout)):
		f.doubt(t, "this release of Weir maps its columns differently")
	case t.withheld && !sameServer:
		f.stale(t, "the server changed while some of its rows were being read again")
	case t.withheld:
		f.raiseLevel(t.ahead)
	case t.read != nil && t.read.Began && t.read.Copy == nil && (!t.read.Resumable || !sameServer):
		f.stale(t, t.read.Cause)
	}
}

// fits reports whether a layout has the table's schema.
func (t *table) fits(layout *rows.Layout) bool {
	if t.Schema == nil {
		return false
	}
	schema := t.schemaByName(layout)
	schema.Partial = t.Schema.Partial
	return schema.Equal(t.Schema)
}
