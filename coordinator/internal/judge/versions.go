package judge

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/contracts"
	"github.com/weir/weir/lake"
)

const (
	maxVersions = 32
	// versionEvery is how often a baseline that learns gets a version.
	versionEvery = 24 * time.Hour
)

// Version is a baseline as it was at one time.
type Version struct {
	Number int       `json:"version"`
	Time   time.Time `json:"time"`
	Cause  string    `json:"cause"`
	// Rows counts those that had been learned from.
	Rows int64 `json:"rows"`
}

type storedVersion struct {
	Version
	File lake.File `json:"file"`
	// unsaved is the baseline, until it has a file.
	unsaved []byte
}

func (r *record) latest() Version {
	if len(r.Versions) == 0 {
		return Version{}
	}
	return r.Versions[len(r.Versions)-1].Version
}

// lost reports whether a record will never be readable.
func lost(err error) bool {
	problem, explained := errors.AsType[*cdc.Problem](err)
	return errors.Is(err, lake.ErrDamaged) || explained && problem.Permanent
}

// load waits out an outage, and reports false only once ctx has ended.
func (t *table) load(ctx context.Context) bool {
	for t.record == nil {
		r, err := t.judge.store.readRecord(t.name)
		switch {
		case lost(err):
			t.decide(cdc.Decision{Kind: cdc.BaselineChanged, Cause: "it warms up again, since its baseline cannot be read: " + err.Error()})
			r, t.unsaved, t.urgent = nil, true, true
		case err != nil && !pause(ctx):
			return false
		case err != nil:
			continue
		}
		if t.record, t.savedAt = r, time.Now(); r == nil {
			t.record = &record{baseline: contracts.NewBaseline(t.settings.WarmupRows)}
		}
		t.showScreen()
	}
	return true
}

func (t *table) showScreen() {
	known, _ := t.judge.screens.LoadOrStore(t.name, &gauge{})
	known.(*gauge).show(t.record)
}

// mature ends the warm-up if that is due.
func (t *table) mature() {
	if t.Warm || t.Trusting || t.baseline.WarmupRows() > 0 {
		return
	}
	t.Warm, t.Approved = true, !t.settings.Supervised
	d := t.addVersion(fmt.Sprintf("its warm-up has ended after %d rows", t.Rows))
	if t.settings.Supervised {
		d.Review = uuid.NewString()[:8]
		d.Remedy = fmt.Sprintf("look at `weir contracts show %s`; `weir review approve %[2]s` puts it in force, and `weir review reject %[2]s` has it warm up again", t.name, d.Review)
	}
	t.decide(d)
}

// addVersion keeps the baseline as it is, and returns the decision for that.
func (t *table) addVersion(cause string) cdc.Decision {
	encoded, _ := t.baseline.MarshalBinary() // Its numbers always encode.
	version := Version{t.latest().Number + 1, time.Now().UTC(), cause, t.Rows}
	t.Versions, t.unsaved, t.urgent = append(t.Versions, storedVersion{Version: version, unsaved: encoded}), true, true
	t.showScreen()
	return cdc.Decision{Kind: cdc.BaselineChanged, Cause: fmt.Sprintf("its baseline has version %d: %s", version.Number, cause)}
}

// keepLearned gives what has been learned since the last version one of its own.
func (t *table) keepLearned(cause string) {
	if t.Warm && t.Rows != t.latest().Rows {
		t.decide(t.addVersion(cause))
	}
}

func (t *table) save() (err error) {
	if t.record == nil || !t.unsaved {
		return nil
	}
	s, stored := t.judge.store, *t.record
	for i := range stored.Versions {
		if v := &stored.Versions[i]; v.unsaved != nil {
			if v.File, err = s.put(".baseline", v.unsaved, nil); err != nil {
				return err
			}
			v.unsaved = nil
		}
	}
	var dropped []lake.File
	for len(stored.Versions) > maxVersions {
		dropped, stored.Versions = append(dropped, stored.Versions[0].File), stored.Versions[1:]
	}
	if stored.Encoded, err = t.baseline.MarshalBinary(); err != nil {
		return err
	}
	stored.Format = format
	content, err := json.Marshal(stored)
	next := s.entry(t.name)
	if next.Record, err = s.put(".json", content, err); err != nil {
		return err
	}
	next.LastRow = t.latestRow().UTC()
	s.set(t.name, next, dropped...)
	t.Versions, t.unsaved, t.urgent, t.savedAt = stored.Versions, false, false, time.Now()
	return nil
}

func (t *table) latestRow() time.Time {
	if stored := t.judge.store.entry(t.name).LastRow; stored.After(t.lastRow) {
		return stored
	}
	return t.lastRow
}
