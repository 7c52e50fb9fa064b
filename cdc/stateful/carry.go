package stateful

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
)

// Carry says what one version of a pipeline does with a piece of the state of the version before.
type Carry struct {
	// Table is the derived table or, for the copy of a lookup table, that one.
	Table cdc.TableName `json:"table"`
	// What names the piece, as in "the open windows".
	What string `json:"what"`
	Fate Fate   `json:"fate"`
	// Reason says why it is not kept.
	Reason string `json:"reason,omitempty"`
}

// Fate is what becomes of a piece of state.
type Fate string

// The fates. Only Lost needs somebody's consent.
const (
	// Kept state goes on as it is.
	Kept Fate = "kept"
	// Lost state is discarded, though it would have shaped results.
	Lost Fate = "lost"
	// Started state is new, and empty at first.
	Started Fate = "started"
	// Released state is a copy that is no longer needed.
	Released Fate = "released"
)

func (c Carry) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%s: %s: %s: %s", c.Table, c.What, c.Fate, c.Reason), ": ")
}

// piece is the state of one step, or a derive's watermark.
type piece struct {
	kind, what string
	// traits are all that gives the state its meaning, by what a person would call them.
	traits map[string]any
}

func (p piece) fingerprint() string { return digest([]any{p.kind, p.traits}) }

func digest(of any) string {
	encoded, _ := json.Marshal(of) // Settings always encode.
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}

// clockPiece is the key of a derive's watermark among its pieces, which otherwise go by step.
const clockPiece = -1

func (d Derive) pieces() map[int]piece {
	all, seen := map[int]piece{}, map[string]int{}
	add := func(step int, kind, what string, traits map[string]any) {
		traits["the table of its events"], traits["its time column"] = tableName(d.From), strings.ToLower(d.Time.Column)
		p := piece{kind, what, traits}
		// Two equal steps must not share their state.
		seen[p.fingerprint()]++
		traits["its place among equal steps"] = seen[p.fingerprint()]
		all[step] = p
	}
	for i, step := range d.Steps {
		if s := step.Deduplicate; s != nil {
			add(i, "deduplicate", "the keys seen of "+strings.Join(s.By, ", "), map[string]any{"its key": s.By, "the making of its columns": makers(d.Steps[:i], s.By)})
		}
		if w := step.Window; w != nil {
			var session Session
			if w.Session != nil {
				session = *w.Session
			}
			read := slices.Concat(w.By, slices.Collect(maps.Values(w.Aggregates)), []string{session.While})
			add(i, "window", "the open windows and the events that wait for them", map[string]any{
				"its key": strings.Join(w.By, "\x00"), "its length": w.Tumble, "its gap": session.Gap, "its while": session.While,
				"an aggregate": fmt.Sprintf("%q", w.Aggregates), "the making of its columns": makers(d.Steps[:i], read),
			})
		}
	}
	if len(all) > 0 {
		add(clockPiece, "time", "the watermark", map[string]any{})
	}
	return all
}

var word = regexp.MustCompile(`[\pL\pN_]+`)

// makers returns what the steps do to make the columns that some texts read. It goes by words, and so errs towards too much.
func makers(before []Step, texts []string) (made []string) {
	read := word.FindAllString(strings.ToLower(strings.Join(texts, " ")), -1)
	note := func(writes string, prefix bool, how, reads string) {
		writes = word.FindString(strings.ToLower(writes))
		if slices.ContainsFunc(read, func(name string) bool { return name == writes || prefix && strings.HasPrefix(name, writes) }) {
			made, texts = append(made, how), append(texts, reads)
		}
	}
	for _, s := range slices.Backward(before) {
		texts = nil
		for _, name := range sortedKeys(s.Rename) {
			note(s.Rename[name], false, "rename "+name+" "+s.Rename[name], name)
		}
		for _, name := range sortedKeys(s.Compute) {
			note(name, false, "compute "+name+" "+s.Compute[name], s.Compute[name])
		}
		for kind, entries := range []map[string]string{s.Cast, s.Scale, s.ParseJSON} {
			for _, name := range sortedKeys(entries) {
				note(name, false, fmt.Sprint(kind, " ", name, " ", entries[name]), "")
			}
		}
		for _, name := range sortedKeys(s.ParseTime) {
			note(name, false, fmt.Sprint("parse_time ", name, s.ParseTime[name]), "")
		}
		if name := s.Flatten + s.Explode; name != "" {
			note(name, true, "flatten "+s.Flatten+" explode "+s.Explode, name)
		}
		if s.Lookup != nil {
			note(s.Lookup.prefix(), true, "lookup "+s.Lookup.prefix()+" "+tableName(s.Lookup.Table).String(), "")
		}
		read = append(read, word.FindAllString(strings.ToLower(strings.Join(texts, " ")), -1)...)
	}
	return made
}

// Compare says what becomes of each piece of state when one valid list of derives follows another.
func Compare(before, after []Derive) (all []Carry) {
	find := func(among []Derive, d Derive) (Derive, bool) {
		if i := slices.IndexFunc(among, func(other Derive) bool { return tableName(other.Into) == tableName(d.Into) }); i >= 0 {
			return among[i], true
		}
		return Derive{}, false
	}
	for _, old := range before {
		next, stays := find(after, old)
		all = append(all, comparePieces(tableName(old.Into), old, next)...)
		if stays && (old.window() == nil) != (next.window() == nil) {
			all = append(all, Carry{tableName(old.Into), "its rows", Lost, "a table of windows has a key, and one of events has none, so it starts afresh"})
		}
	}
	for _, next := range after {
		if _, was := find(before, next); !was {
			all = append(all, comparePieces(tableName(next.Into), Derive{}, next)...)
		}
	}
	had, has := lookupTables(before), lookupTables(after)
	for _, table := range lookupTables(slices.Concat(before, after)) {
		carry := Carry{Table: table, What: "the copy for lookups", Fate: Kept}
		if !slices.Contains(had, table) {
			carry.Fate, carry.Reason = Started, "the table is read, and events wait for that"
		} else if !slices.Contains(has, table) {
			carry.Fate, carry.Reason = Released, "no step looks rows up in it any more"
		}
		all = append(all, carry)
	}
	return all
}

func lookupTables(derives []Derive) (all []cdc.TableName) {
	for _, d := range derives {
		_, _, lookups := d.Tables()
		all = append(all, lookups...)
	}
	slices.SortFunc(all, cdc.TableName.Compare)
	return slices.Compact(all)
}

func comparePieces(table cdc.TableName, before, after Derive) (all []Carry) {
	list := func(pieces map[int]piece) (listed []piece) {
		for _, step := range slices.Sorted(maps.Keys(pieces)) {
			listed = append(listed, pieces[step])
		}
		return listed
	}
	var lost []piece
	fresh := list(after.pieces())
	for _, old := range list(before.pieces()) {
		if i := slices.IndexFunc(fresh, func(p piece) bool { return p.fingerprint() == old.fingerprint() }); i >= 0 {
			all, fresh = append(all, Carry{Table: table, What: old.what, Fate: Kept}), slices.Delete(fresh, i, i+1)
		} else {
			lost = append(lost, old)
		}
	}
	for _, old := range lost {
		reason := "no step uses it any more"
		if i := slices.IndexFunc(fresh, func(p piece) bool { return p.kind == old.kind }); i >= 0 {
			changed := slices.DeleteFunc(sortedKeys(old.traits), func(name string) bool { return digest(old.traits[name]) == digest(fresh[i].traits[name]) })
			reason, fresh = strings.Join(changed, " and ")+" changed", slices.Delete(fresh, i, i+1)
		}
		all = append(all, Carry{table, old.what, Lost, reason})
	}
	for _, p := range fresh {
		all = append(all, Carry{table, p.what, Started, "it knows only the events from here on"})
	}
	return all
}
