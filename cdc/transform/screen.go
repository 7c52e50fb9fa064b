package transform

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

// maxVouched bounds the records of one table that stay vouched for. It is one round of a replay.
const maxVouched = 10_000

// Contracts is what the steps have to know of the rules for the rows that they make. Tables are named as they come in.
type Contracts interface {
	// Screens tells the rules that can keep a table's rows out from any others. It is empty if there are none.
	Screens(table cdc.TableName) string
	// Awaits returns the tables of the lake whose changes have to pass before a table's of the same cut.
	Awaits(table cdc.TableName) []cdc.TableName
	// Screener returns one that needs no lake, given the [ContractState].
	Screener(state []byte) Screener
}

// Screener keeps rows out of the lake. A sink that is one takes the place of the program's.
type Screener interface {
	// Screen judges the after images of a table of the lake, which were read if read is set. Only then
	// may it be called from several goroutines. Of a row's rejections the first counts.
	Screen(ctx context.Context, rows *cdc.Batch, read bool) ([]Rejection, error)
}

// Rejection is treated as a step's failure on the row's event is.
type Rejection struct {
	Row int
	// Stage is [cdc.StageContract] or [cdc.StageImpossible]. Reason holds no row value.
	Stage, Column, Reason string
}

func (p Program) screens(table cdc.TableName) string {
	if p.Contracts == nil {
		return ""
	}
	return p.Contracts.Screens(table)
}

// fingerprint covers all that decides which rows a table has.
func (p Program) fingerprint(table cdc.TableName) string {
	return strings.TrimSuffix(fingerprintOf(p.of(table))+"/"+p.screens(table), "/")
}

func isScreened(fingerprint string) bool { return strings.Contains(fingerprint, "/") }

// sameSteps reports whether two fingerprints differ in their rules at most.
func sameSteps(a, b string) bool {
	a, _, _ = strings.Cut(a, "/")
	b, _, _ = strings.Cut(b, "/")
	return a == b
}

// screening is how one feed's rows are screened. The zero value lets all pass.
type screening struct {
	by      Screener
	vouched []string
}

func (m *machine) screeningOf(f *feed) screening {
	if f.maker == nil || !f.maker.screened {
		return screening{}
	}
	if m.screener == nil {
		m.screener = m.program.Contracts.Screener(m.Contracts)
	}
	return screening{m.screener, f.Vouched}
}

// ScreenWith puts a screener in the place of the program's. It is called before the first rows are made.
func (r *Rebuild) ScreenWith(screener Screener) { r.machine.screener = screener }

// rejected returns a letter for each event that has a row which is rejected, and their failures, ascending.
func (s screening) rejected(ctx context.Context, p product, after outcome, tables []cdc.TableName, read bool) ([]steps.Failure, map[int]string, error) {
	var failures []steps.Failure
	stages := map[int]string{}
	for _, rows := range p.Rows {
		rejections, err := s.by.Screen(ctx, rows, read)
		if err != nil {
			return nil, nil, err
		} else if len(rejections) == 0 {
			continue
		}
		_, from := after.in(slices.Index(tables, rows.Table))
		vouched := s.vouchedIn(p.Events)
		for _, r := range rejections {
			if row := int(from[r.Row]); stages[row] == "" && (r.Stage != cdc.StageImpossible || !vouched(row)) {
				failures, stages[row] = append(failures, steps.Failure{Row: row, Column: r.Column, Reason: r.Reason}), r.Stage
			}
		}
	}
	return failures, stages, nil
}

// without returns the outcome as if the steps had failed on more rows.
func (o outcome) without(failures []steps.Failure, failed map[int]string) outcome {
	less := outcome{Result: steps.Result{Failures: slices.Concat(o.Failures, failures)}}
	slices.SortFunc(less.Failures, func(a, b steps.Failure) int { return cmp.Compare(a.Row, b.Row) })
	var places []int32
	for place, row := range o.Rows {
		if failed[int(row)] != "" {
			continue
		}
		if places, less.Rows = append(places, int32(place)), append(less.Rows, row); o.Routes != nil {
			less.Routes = append(less.Routes, o.Routes[place])
		}
	}
	for _, column := range o.Columns {
		less.Columns = append(less.Columns, take(column, places))
	}
	return less
}

func digestOf(record string) string {
	sum := sha256.Sum256([]byte(record))
	return hex.EncodeToString(sum[:8])
}

func recordsOf(events *cdc.Batch) func(row int) string {
	var names []string
	for _, c := range events.Schema.Columns {
		names = append(names, c.Name)
	}
	return steps.Records(names, events.After.Columns)
}

func (s screening) vouchedIn(events *cdc.Batch) func(row int) bool {
	if len(s.vouched) == 0 {
		return func(int) bool { return false }
	}
	record := recordsOf(events)
	return func(row int) bool { return slices.Contains(s.vouched, digestOf(record(row))) }
}

// vouch lets the records pass that were taken for impossible, and that a person has had replayed. It goes by
// their content, so that they also pass when their table is read or made again.
func (m *machine) vouch(letters []cdc.DeadLetter) {
	for _, letter := range letters {
		f := m.Feeds[letter.Table]
		if f == nil || letter.Stage != cdc.StageImpossible {
			continue
		}
		rows, faults := revive(f.name, f.Schema, f.Heirs, []cdc.DeadLetter{letter})
		if faults[0] != "" {
			continue
		}
		if digest := digestOf(recordsOf(rows)(0)); !slices.Contains(f.Vouched, digest) {
			f.Vouched, m.encoded = append(f.Vouched[max(len(f.Vouched)+1-maxVouched, 0):], digest), nil
		}
	}
}

// Revive returns the records of some of a table's letters as inserts under its present schema, less those that no longer fit that.
func (r *Rebuild) Revive(table cdc.TableName, letters []cdc.DeadLetter) *cdc.Batch {
	f := r.machine.Feeds[table]
	rows, faults := revive(table, f.Schema, f.Heirs, letters)
	var fitting []int32
	for row, fault := range faults {
		if fault == "" {
			fitting = append(fitting, int32(row))
		}
	}
	if len(fitting) == 0 {
		return &cdc.Batch{Table: table, Schema: f.Schema}
	}
	return someRows(rows, fitting)
}

// ContractState returns what [WithContractState] has put in the Steps of a bookmark, or nil.
func ContractState(encoded []byte) []byte {
	var part struct{ Contracts json.RawMessage }
	_ = json.Unmarshal(encoded, &part) // A run refuses a state that cannot be read.
	return part.Contracts
}

// WithContractState returns the Steps of a bookmark with some JSON, which the steps keep as it is.
func WithContractState(encoded, contracts []byte) ([]byte, error) {
	s, err := decodeState(encoded)
	if err != nil {
		return nil, err
	}
	s.Contracts = contracts
	return json.Marshal(s)
}
