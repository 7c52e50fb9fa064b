package flow

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stream/internal/doc"
	"github.com/weir/weir/cdc/stream/internal/shape"
)

// A replay learns of later deletes from a table's journal, which a table that does not exist yet lacks. So once a letter
// may be for such a table, the deletes that could be too are noted among the letters, in rows that are settled from the start.

const stageDelete = "delete"

// noteDelete takes a delete or a truncation for a table that does not exist or, with the zero name, for all of its rule's.
// It fails one that cannot be noted, and that has to be kept.
func (r *run) noteDelete(it *item, name cdc.TableName) *failure {
	key := it.rule.Key
	if len(key) == 0 {
		key = it.KeyColumns
	}
	if !r.tableless || it.rule.Mode == modeAppend || len(key) == 0 && it.rule.Mode != modeUpsert && it.Table.Name == "" {
		return nil
	}
	var values []string
	if it.Op == doc.Delete {
		if values = r.deletedKey(it, key); values == nil && len(it.Row.Nodes) > 0 {
			return &failure{stage: stageRoute, reason: "it deletes a row that a dead letter may have, and its table does not exist yet"}
		} else if values == nil {
			return nil
		}
	}
	note := cdc.DeadLetter{
		Table: r.screen.Into(name), Stage: stageDelete, Outcome: cdc.Ignored, Reason: "it removes rows that earlier letters may have",
		Position: it.origin.Position, UnixMicros: it.origin.UnixMicros,
	}
	scopes := []string{note.Table.String()}
	if name == (cdc.TableName{}) {
		scopes = it.scopes()
	}
	marks := marksOf(scopes, r.concealed(values))
	note.ID, note.Notes = stageDelete+"-"+marks[0], cdc.Notes{Marks: marks}.Encode()
	r.deletes, r.bytes = append(r.deletes, note), r.bytes+4*rowBytes
	if it.again != nil {
		for _, mark := range marks {
			it.again.deleted[mark] = true
		}
	}
	return nil
}

// scopes stand for all the tables that a change's stream fills, and those of the other streams of its template.
func (it *item) scopes() []string { return []string{"stream " + it.stream, "into " + it.rule.Into} }

// deletedKey returns the values of a delete's key, or nil.
func (r *run) deletedKey(it *item, names []string) []string {
	byRecordKey := len(names) == 0 && it.rule.Mode == modeUpsert
	if single := len(it.Key.Nodes) == 1 && it.Key.Nodes[0].Kind != doc.Object; single && (byRecordKey || len(names) == 1 && len(it.Row.Nodes) == 0) {
		return []string{shape.Text(it.Key.Nodes)}
	}
	if byRecordKey {
		names, _ = columnsOfKey(it.Key, it.rule.options)
	}
	values := valuesOf(merge(&r.row, it.Row, it.Key), func(name string) bool { return slices.Contains(names, name) })
	if len(values) < len(names) {
		return nil
	}
	return values
}

// valuesOf returns those of some members, in the order of their names.
func valuesOf(row doc.Doc, wanted func(name string) bool) (values []string) {
	var members [][]doc.Node
	for i := 1; i < len(row.Nodes); i += int(row.Nodes[i].Size) + 1 {
		if wanted(row.Nodes[i].Name) {
			members = append(members, row.Nodes[i:])
		}
	}
	slices.SortFunc(members, func(a, b []doc.Node) int { return cmp.Compare(a[0].Name, b[0].Name) })
	for _, member := range members {
		values = append(values, shape.Text(member))
	}
	return values
}

// concealed hashes a key's values wherever there is a mask key, since it is not known which table's rules will apply.
func (r *run) concealed(values []string) (hashes []string) {
	for _, value := range values {
		hash, made := strings.CutPrefix(value, cdc.Digested)
		if !made {
			hash = cmp.Or(r.screen.Digest(value), value)
		}
		hashes = append(hashes, hash)
	}
	return hashes
}

func marksOf(scopes, key []string) (marks []string) {
	for _, scope := range scopes {
		sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", scope, key))
		marks = append(marks, hex.EncodeToString(sum[:12]))
	}
	return marks
}

// marksAgainst returns those of the deletes that would remove the row of a letter, also if they are older than a mask key.
func (r *run) marksAgainst(it *item) []string {
	if !r.tableless || it.Op != doc.Put {
		return nil
	}
	scopes := append(it.scopes(), r.screen.Into(it.table.Name).String(), it.again.letter.Table.String())
	key := valuesOf(it.whole, it.table.InKey)
	marks := slices.Concat(marksOf(scopes, key), marksOf(scopes, r.concealed(key)), marksOf(scopes, nil))
	return slices.Compact(slices.Sorted(slices.Values(marks)))
}
