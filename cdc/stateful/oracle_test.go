package stateful

import (
	"cmp"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strings"
)

// The oracle computes a scenario's table in one batch, from all of its events.

type reading struct {
	position                     string
	id, at, speed, profile, zone int64
	car                          string
	fuel                         float64
}

func (e reading) row() row {
	return row{e.position, e.id, e.car, e.at, e.speed, e.profile, e.zone, e.fuel}
}

type policy struct {
	position               string
	id, profile, zone, top int64
}

func (p policy) row() row { return row{p.position, p.id, p.profile, p.zone, p.top} }

type pair struct {
	reading
	policy policy
}

// options are the choices that a scenario's derive is made of. Times are in seconds.
type options struct {
	deduplicate, while, filter               bool
	lookup, late                             string
	tumble, gap, maxLength, delay, updateFor int64
	windowEvents, inputs                     int
}

func (o options) yaml() string {
	text := fmt.Sprintf("limits: {window_events: %d, inputs: %d}\ntime: {column: at, delay: %ds, late: %s", o.windowEvents, o.inputs, o.delay, o.late)
	if o.late == lateUpdate {
		text += fmt.Sprintf(", update_for: %ds", o.updateFor)
	}
	if text += "}\nsteps:\n"; o.deduplicate {
		text += "- deduplicate: {by: [id], ttl: 24h}\n"
	}
	text += "- lookup: {table: f.policies, as: p, " + o.lookup + "}\n- window:\n    by: [car, p_id]\n"
	switch {
	case o.tumble > 0:
		text += fmt.Sprintf("    tumble: %ds\n", o.tumble)
	case o.while:
		text += fmt.Sprintf("    session: {gap: %ds, max_length: %ds, while: speed > p_top}\n", o.gap, o.maxLength)
	default:
		text += fmt.Sprintf("    session: {gap: %ds, max_length: %ds}\n", o.gap, o.maxLength)
	}
	text += "    aggregates: {n: count(), lo: min(speed), hi: max(speed - p_top), sum: sum(speed), fuel: sum(fuel), mean: avg(fuel), zones: count_distinct(zone), a: first(id), z: last(id)}\n"
	if o.filter {
		text += "- filter: n % 3 != 0\n"
	}
	return text
}

var resultColumns = []string{"car", "p_id", startColumn, endColumn, closedColumn, "n", "lo", "hi", "sum", "fuel", "mean", "zones", "a", "z"}

var lookups = map[string]func(reading, policy) bool{
	"on: {profile: profile}":                          func(e reading, p policy) bool { return e.profile == p.profile },
	"on: {zone: id}":                                  func(e reading, p policy) bool { return e.zone == p.id },
	"on: {profile: profile}, where: zone >= p_zone":   func(e reading, p policy) bool { return e.profile == p.profile && e.zone >= p.zone },
	"where: zone == p_zone || speed > 2 * p_top":      func(e reading, p policy) bool { return e.zone == p.zone || e.speed > 2*p.top },
	"on: {profile: profile, zone: zone}, where: true": func(e reading, p policy) bool { return e.profile == p.profile && e.zone == p.zone },
}

func (o options) breaks(p pair) bool { return o.tumble == 0 && o.while && p.speed <= p.policy.top }

func floorTo(at, length int64) int64 {
	return new(big.Int).Div(big.NewInt(at), big.NewInt(length*second)).Int64() * length * second
}

// windows returns a line for each, as [rig.table] prints it, and then its inputs.
func (o options) windows(pairs []pair) (lines []string) {
	groups := map[string][]pair{}
	for _, p := range pairs {
		key := fmt.Sprint(p.car, " ", p.policy.id)
		groups[key] = append(groups[key], p)
	}
	for _, all := range groups {
		slices.SortFunc(all, func(a, b pair) int {
			return cmp.Or(cmp.Compare(a.at, b.at), strings.Compare(fmt.Sprint(o.breaks(a)), fmt.Sprint(o.breaks(b))),
				len(a.position)-len(b.position), strings.Compare(a.position, b.position))
		})
		for split := false; len(all) > 0; {
			if o.breaks(all[0]) {
				all = all[1:]
				continue
			}
			length, by := o.extent(all)
			start, end, endedBy := all[0].at, all[length-1].at, ""
			if o.tumble > 0 && !split {
				start = floorTo(start, o.tumble)
			}
			switch split = by == "window_events"; {
			case by == "end":
				end = floorTo(end, o.tumble) + o.tumble*second
			case by == "match":
				endedBy = all[length].position
			case split && o.tumble > 0:
				end = all[length].at
			}
			if !o.filter || length%3 != 0 {
				lines = append(lines, fmt.Sprintln(all[0].car, all[0].policy.id, start/second, end/second, by)+o.summary(all[:length], endedBy))
			}
			all = all[length:]
		}
	}
	slices.Sort(lines)
	return lines
}

// extent returns how many rows the first window has, and why not more.
func (o options) extent(all []pair) (int, string) {
	for i := 1; ; i++ {
		switch {
		case o.tumble > 0 && (i == len(all) || floorTo(all[i].at, o.tumble) != floorTo(all[0].at, o.tumble)):
			return i, "end"
		case o.tumble == 0 && (i == len(all) || all[i].at-all[i-1].at > o.gap*second):
			return i, "gap"
		case o.breaks(all[i]):
			return i, "match"
		case all[i].at == all[i-1].at:
		case i >= o.windowEvents:
			return i, "window_events"
		case o.tumble == 0 && all[i].at-all[0].at >= o.maxLength*second:
			return i, "max_length"
		}
	}
}

func (o options) summary(all []pair, endedBy string) string {
	lo, hi, sum, fuel, zones := all[0].speed, all[0].speed-all[0].policy.top, int64(0), new(big.Rat), map[int64]bool{}
	var events, rows []string
	moreRows := 0
	for _, p := range all {
		lo, hi, sum, zones[p.zone] = min(lo, p.speed), max(hi, p.speed-p.policy.top), sum+p.speed, true
		fuel.Add(fuel, new(big.Rat).SetFloat64(p.fuel))
		events = append(events, p.position)
		if name := fmt.Sprintf(`%s{"id":%d}`, p.policy.position, p.policy.id); slices.Contains(rows, name) {
			continue
		} else if len(rows) < o.inputs {
			rows = append(rows, name)
		} else {
			moreRows++
		}
	}
	total, _ := fuel.Float64()
	mean, _ := fuel.Quo(fuel, big.NewRat(int64(len(all)), 1)).Float64()
	named := min(len(events), o.inputs)
	return fmt.Sprintln(len(all), lo, hi, sum, total, mean, len(zones), all[0].id, all[len(all)-1].id) + fmt.Sprint(events[:named], len(events)-named, endedBy, rows, moreRows)
}

// results prints the rig's table as the oracle does.
func (g *rig) results() (lines []string) {
	for r := range maps.Values(g.rows) {
		var cells []any
		for _, name := range resultColumns {
			cells = append(cells, r[name])
		}
		inputs := g.inputs(r)
		var rows []string
		for _, joined := range inputs.Rows {
			rows = append(rows, joined.Position+string(joined.Key))
		}
		cells[2], cells[3] = cells[2].(int64)/second, cells[3].(int64)/second
		lines = append(lines, fmt.Sprintln(cells[:5]...)+fmt.Sprintln(cells[5:]...)+fmt.Sprint(inputs.Events, inputs.MoreEvents, inputs.EndedBy, rows, inputs.MoreRows))
	}
	slices.Sort(lines)
	return lines
}
