package worker

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/stateful"
	"github.com/weir/weir/cdc/steps"
	"github.com/weir/weir/cdc/transform"
	"github.com/weir/weir/coordinator/internal/mailbox"
)

var (
	visits  = cdc.TableName{Namespace: "shop", Name: "visits"}
	joined  = cdc.TableName{Namespace: "shop", Name: "joined"}
	tallied = cdc.TableName{Namespace: "shop", Name: "tallies"}

	visitSchema = &cdc.Schema{Columns: textColumns("visit", "page", "at"), AppendOnly: true}
)

// derivation is a version. Both its tables take each visit once, with the value of the order that its page names.
type derivation struct {
	// window is the length in seconds, or 0 for a version that derives nothing.
	window int
	// least filters the tallies, and loud has a step change the orders' values.
	least int
	loud  bool
	// shy conceals something of the visits, which the first three cuts have.
	shy bool
	// astray looks orders up by a column that the visits lack.
	astray bool
}

func derivationOf(version string) derivation {
	return map[string]derivation{
		"ten": {window: 10}, "twenty": {window: 20}, "busy": {window: 10, least: 2}, "loud": {window: 10, loud: true}, "shy": {window: 20, shy: true}, "none": {},
		"astray": {window: 10, astray: true},
	}[version]
}

func (d derivation) exposed(at cdc.Bookmark) (tables []cdc.TableName, _ error) {
	if cut, _ := strconv.Atoi(at.Position.GTIDs); d.shy && cut <= 3 {
		tables = append(tables, visits)
	}
	return tables, nil
}

func (d derivation) derives() []stateful.Derive {
	if d.window == 0 {
		return nil
	}
	first := []stateful.Step{
		{Step: steps.Step{ParseTime: map[string]steps.TimeFormat{"at": {Format: "unix"}}}},
		{Deduplicate: &stateful.Deduplicate{By: []string{"visit"}, TTL: time.Hour}},
		{Lookup: &stateful.Lookup{Table: "shop.orders", As: "o", On: map[string]string{"page": "id"}}},
	}
	if d.astray {
		first[2].Lookup.On = map[string]string{"absent": "id"}
	}
	window := &stateful.Window{By: []string{"page"}, Tumble: time.Duration(d.window) * time.Second, Aggregates: map[string]string{"n": "count()"}}
	at := stateful.Time{Column: "at"}
	return []stateful.Derive{
		{Into: "shop.joined", From: "shop.visits", Time: at, Steps: first},
		{Into: "shop.tallies", From: "shop.visits", Time: at, Steps: append(slices.Clone(first), stateful.Step{Window: window}, stateful.Step{Step: steps.Step{Filter: fmt.Sprint("n >= ", d.least)}})},
	}
}

// makes computes both tables of the cuts from first on. A visit meets the orders as the cut before left them.
func (d derivation) makes(s story, first int) (pairs, tallies []string) {
	type window struct {
		page  string
		start int
	}
	seen, counts, newest := map[string]bool{}, map[window]int{}, 0
	for cut := first; cut <= len(s); cut++ {
		for _, e := range s[cut-1] {
			for i := 0; e.Table == visits && i < len(e.changes); i++ {
				cells := strings.Split(e.changes[i][1:], ",")
				at, _ := strconv.Atoi(cells[2])
				for _, order := range s.rowsAt(orders, cut-1) {
					if page, value, _ := strings.Cut(order, ","); page == cells[1] && !seen[cells[0]] {
						pairs = append(pairs, cells[0]+","+value+map[bool]string{true: "!"}[d.loud])
						counts[window{page, at - at%d.window}]++
					}
				}
				seen[cells[0]], newest = true, max(newest, at)
			}
		}
	}
	for w, n := range counts {
		if w.start+d.window <= newest && n >= d.least {
			tallies = append(tallies, fmt.Sprintf("%s,%s,%d", w.page, time.Unix(int64(w.start), 0).UTC().Format("2006-01-02T15:04:05Z"), n))
		}
	}
	return slices.Sorted(slices.Values(pairs)), slices.Sorted(slices.Values(tallies))
}

// derivations is a rig whose pipeline derives tables.
type derivations struct {
	upgrades
	draw *rand.Rand
}

func newDerivations(t *testing.T, cuts int) derivations {
	d := derivations{newUpgrades(t, story{{
		unseen(orders, "+a,1", "+b,2", "+c,3"),
		decided(cdc.TableStale, orders, nil), decided(cdc.ReadBegan, orders, keyed), chunked(orders, "a,1", "b,2", "c,3"), decided(cdc.ReadEnded, orders, nil),
		decided(cdc.TableCreated, visits, visitSchema),
	}}), rand.New(rand.NewPCG(1, 9))}
	d.goOn(cuts)
	return d
}

// goOn adds cuts of seven seconds each, which change an order, and have some visits that an earlier cut had too.
func (d derivations) goOn(cuts int) {
	for range cuts {
		s := d.source.told()
		var seen []string
		for i := range 7 {
			seen = append(seen, fmt.Sprintf("+v%d,%c,%d", 7*len(s)+i-d.draw.IntN(2)*d.draw.IntN(12), 'a'+d.draw.IntN(4), 1_700_000_000+7*len(s)+i))
		}
		old := s.rowsAt(orders, len(s))[d.draw.IntN(3)]
		d.source.add([]event{changed(orders, fmt.Sprintf("%s>%s,%d", old, old[:1], 10*len(s))), changed(visits, seen...)})
	}
}

func (d derivations) node(version string, config Config) *Worker {
	config.Build = func(spec json.RawMessage, _ bool) (Logic, error) {
		v := derivationOf(string(spec))
		program := transform.Program{Steps: func(table cdc.TableName) []steps.Step {
			if table == orders && v.loud {
				return recipes()["loud"].steps("value")
			}
			return nil
		}}
		return Logic{
			CommitInterval: patience, TakeoverAfter: 10 * patience, Maintenance: config.Maintenance,
			Source: transform.Wrap(d.source, program), Steps: program, Derives: v.derives(), Exposed: v.exposed,
		}, nil
	}
	logic, _ := config.Build(json.RawMessage(version), false)
	config.Source, config.Steps, config.Derives, config.File = logic.Source, logic.Steps, logic.Derives, "weir.yaml"
	w := d.worker(config)
	w.Version, w.Spec = version, json.RawMessage(version)
	return w
}

func (d derivations) runFile(version string) {
	d.Helper()
	require.NoError(d, d.node(version, Config{UntilCaughtUp: true}).Run(d.Context()))
}

// order has a node of the first version carry one out, and returns why it was refused, if it was.
func (d derivations) order(file string, kind cdc.RequestKind, order mailbox.Order) string {
	d.Helper()
	request := d.place(kind, order)
	d.runFile(file)
	_, problem, err := FetchAnswer(d.lake, "shop", request.ID)
	require.NoError(d, err)
	return problem
}

func (d derivations) rows() (pairs, tallies []string) {
	d.Helper()
	return d.scan(joined, 0, "visit", "o_value"), d.scan(tallied, 0, "page", "window_start", "n")
}

// requireMadeBy checks that the tables are as if a version had always run.
func (d derivations) requireMadeBy(version string) {
	d.Helper()
	wantPairs, wantTallies := derivationOf(version).makes(d.source.told(), 1)
	pairs, tallies := d.rows()
	require.NotEmpty(d, wantTallies)
	require.Equal(d, wantPairs, pairs)
	require.Equal(d, wantTallies, tallies)
}

// strayRuns returns those in the warehouse that no checkpoint of the journal names.
func (d derivations) strayRuns() (stray []string) {
	all, named := d.checkpoints(), map[string]bool{}
	for _, checkpoint := range all[max(all[len(all)-1].Kept.Journal, 1)-1:] {
		for _, file := range checkpoint.Derivation.Files() {
			named[d.warehouse+"/"+file.Path] = true
		}
	}
	return slices.DeleteFunc(d.filesBelow("weir/pipelines/shop/state"), func(path string) bool { return named[path] || !strings.HasSuffix(path, ".run") })
}
