package routing

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/rules/internal/reshape"
)

// asking keeps track of the requests that are made of the source.
type asking struct {
	prefix   string
	count    int
	requests []cdc.Request
	// unserved has the job, if any, that each request is part of.
	unserved map[string]*job
	// job is the one being taken on.
	job    *job
	served []string
	// waiting are left to the next cut, since they may set the schema of a table that has rows in this one.
	waiting []cdc.Request
}

// job is a request that was made of the rules.
type job struct {
	id    string
	parts int
}

func (a *asking) ask(table cdc.TableName, request cdc.Request) {
	a.count++
	request.ID, request.Table = a.prefix+strconv.Itoa(a.count), table
	if a.unserved[request.ID] = a.job; a.job != nil {
		a.job.parts++
	}
	a.requests = append(a.requests, request)
}

// Requests returns, once, what the source has to be asked.
func (a *asking) Requests() (requests []cdc.Request) {
	requests, a.requests = a.requests, nil
	return requests
}

func (a *asking) serve(parts []string) (served []string) {
	for _, part := range parts {
		if j := a.unserved[part]; j != nil {
			a.finishPart(j)
		}
		delete(a.unserved, part)
	}
	served, a.served = a.served, nil
	return served
}

func (a *asking) finishPart(j *job) {
	if j.parts--; j.parts == 0 && j.id != "" {
		a.served = append(a.served, j.id)
	}
}

func (m *Machine) askForVoid(t *target) {
	if t.block.stops() || t.Reset && m.appended[t] {
		return
	}
	for _, f := range t.Feeds {
		if f.Void != "" && !f.asked {
			f.asked = true
			m.ask(f.Name, cdc.Request{Kind: cdc.Reread, Cause: f.Void})
		}
	}
}

// Request takes a request that names a table of the lake.
func (m *Machine) Request(request cdc.Request) {
	t, own := m.addressee(request)
	if t != nil && m.appended[t] && (own || t.Merged && !t.ofRecords()) {
		m.waiting = append(m.waiting, request)
		return
	}
	m.job = &job{id: request.ID, parts: 1}
	switch {
	case own:
		m.answer(t, request)
	case request.Kind == cdc.Replay:
		m.ask(request.Table, request)
	case request.Kind == cdc.Approve || request.Kind == cdc.Reject:
		m.ask(m.reviewed(request), request)
	case t == nil || len(t.live()) == 0:
		if m.LakeName(request.Table) == request.Table {
			m.ask(request.Table, cdc.Request{Kind: cdc.Reread, Cause: request.Cause})
		}
	case request.Kind != cdc.Repair || !m.repair(t, request):
		m.reread(t, request.Cause)
	}
	m.finishPart(m.job)
	m.job = nil
}

// addressee returns the target of a request, and whether that closes a review of its own.
func (m *Machine) addressee(request cdc.Request) (_ *target, own bool) {
	if request.Kind != cdc.Approve && request.Kind != cdc.Reject {
		return m.targets[request.Table], false
	}
	for _, t := range m.targets {
		if request.Review != "" && (t.block.Review == request.Review || t.Review != nil && t.Review.ID == request.Review) {
			return t, true
		}
	}
	return nil, false
}

// reviewed returns the source table that a review of the source's is about.
func (m *Machine) reviewed(request cdc.Request) cdc.TableName {
	t := m.targets[request.Table]
	if t == nil {
		return request.Table
	}
	if feeds := append(t.where(func(f *feed) bool { return f.Halt.Review == request.Review }), t.live()...); len(feeds) > 0 {
		return feeds[0].Name
	}
	return request.Table
}

func (m *Machine) reread(t *target, cause string) {
	if !t.Merged || t.Logged || t.block.stops() || t.ofRecords() {
		for _, f := range t.live() {
			m.ask(f.Name, cdc.Request{Kind: cdc.Reread, Cause: cause})
		}
		return
	}
	// Only a reset of the whole removes the rows that are no shard's.
	m.touch(t)
	t.restart(cmp.Or(cause, "a re-read was requested"))
	for _, f := range t.live() {
		if f.asked = false; !f.Shaped {
			m.ask(f.Name, cdc.Request{Kind: cdc.Reread, Cause: cause})
		}
	}
	m.finish(t, false)
}

// repair splits a repair among a target's feeds, unless only reading them all will do.
func (m *Machine) repair(t *target, request cdc.Request) bool {
	live := t.live()
	if request.Keys == nil || request.Keys.Schema == nil || t.block.stops() {
		return false
	}
	if !t.Merged {
		m.repairFeed(live[0], request, nil)
		return true
	}
	rows := reshape.RowsByShard(request.Keys)
	named := slices.DeleteFunc(live, func(f *feed) bool { return rows[f.shard()] == nil })
	if len(named) < len(rows) || rows == nil && request.Keys.After.Len() > 0 {
		return false
	}
	for _, f := range named {
		m.repairFeed(f, request, rows[f.shard()])
	}
	return true
}

func (m *Machine) repairFeed(f *feed, request cdc.Request, rows []int) {
	if !f.untouched() {
		if request.Keys = f.sourceKeys(request.Keys, rows); request.Keys == nil {
			request.Kind = cdc.Reread
		}
	}
	m.ask(f.Name, request)
}

// sourceKeys returns some of the lake's keys, or all, as the source knows them. It is nil if they cannot be told.
func (f *feed) sourceKeys(keys *cdc.Batch, rows []int) *cdc.Batch {
	if !f.mirrored() || len(f.Schema.Key) == 0 || keys.After.Len() == 0 {
		return nil
	}
	out := &cdc.Batch{Table: f.Name, Schema: &cdc.Schema{Key: f.Schema.Key}}
	for _, id := range f.Schema.Key {
		own := f.Schema.Index(id)
		c, place := f.Schema.Columns[own], keys.Schema.Index(f.Bound[own])
		if f.Forms[id] != plain || place < 0 || keys.Schema.Columns[place].Type != c.Type {
			return nil
		}
		out.Schema.Columns, out.After.Columns = append(out.Schema.Columns, c), append(out.After.Columns, keys.After.Columns[place])
	}
	if out.After.Origins = keys.After.Origins; rows != nil {
		var err error
		if out.After, err = reshape.Take(out.After, rows); err != nil {
			return nil
		}
	}
	return out
}
