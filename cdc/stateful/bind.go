package stateful

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

// plan is a derive's steps, bound to the schemas of its tables. The last operator passes nothing on.
type plan struct {
	operators []operator
	// columns follows the steps, and in the end is the table's. Their ids say nothing but their places.
	columns []cdc.Column
	window  *windower
}

// Check binds valid derives to the schemas of their tables, and passes over those with a table that is not given. Its error is a [*Fault].
func Check(derives []Derive, schemas map[cdc.TableName]*cdc.Schema) error {
	for i, d := range derives {
		_, from, lookups := d.Tables()
		if slices.ContainsFunc(append(lookups, from), func(name cdc.TableName) bool { return schemas[name] == nil }) {
			continue
		}
		if _, fault := bind(d.withDefaults(), schemas[from], schemas); fault != nil {
			fault.Derive = i
			return fault
		}
	}
	return nil
}

func atStep(step int, text string) string { return "step " + strconv.Itoa(step+1) + ": " + text }

func (f *Fault) describe(d Derive) string {
	if len(f.Path) > 1 && f.Path[0] == "steps" {
		step, _ := strconv.Atoi(f.Path[1])
		return fmt.Sprintf("step %d does not fit %s: %s", step+1, d.From, f.Cause)
	}
	return fmt.Sprintf("it does not fit %s: %s", d.From, f.Cause)
}

// bindByKnownNames has a name go on meaning its column when the source renames that, unless the steps use the new one.
func (r *run) bindByKnownNames(lookups map[cdc.TableName]*cdc.Schema) (p *plan, fault *Fault) {
	for _, known := range []map[cdc.TableName]map[int]string{r.marks.Names, nil} {
		names := map[cdc.TableName]map[int]string{}
		rename := func(table cdc.TableName, schema *cdc.Schema) *cdc.Schema {
			renamed := *schema
			renamed.Columns, names[table] = slices.Clone(schema.Columns), map[int]string{}
			for i, c := range renamed.Columns {
				renamed.Columns[i].Name = cmp.Or(known[table][c.ID], c.Name)
				names[table][c.ID] = renamed.Columns[i].Name
			}
			return &renamed
		}
		schemas := maps.Clone(lookups)
		for table, schema := range lookups {
			schemas[table] = rename(table, schema)
		}
		if p, fault = bind(r.Derive, rename(r.from, r.marks.Input), schemas); fault == nil {
			r.marks.Names = names
			break
		}
	}
	return p, fault
}

func bind(d Derive, input *cdc.Schema, lookups map[cdc.TableName]*cdc.Schema) (*plan, *Fault) {
	p := &plan{}
	if fault := p.setColumns(input.Columns); fault != nil {
		return nil, fault.at("from")
	}
	at, fault := p.bindTime(d)
	for fault == nil && at < len(d.Steps) {
		step, length := d.Steps[at], 1
		switch {
		case step.Deduplicate != nil:
			fault = p.bindDeduplicate(at, step.Deduplicate).at("steps", strconv.Itoa(at), "deduplicate")
		case step.Lookup != nil:
			fault = p.bindLookup(at, step.Lookup, lookups[tableName(step.Lookup.Table)]).at("steps", strconv.Itoa(at), "lookup")
		case step.Window != nil:
			fault = p.bindWindow(at, step.Window).at("steps", strconv.Itoa(at), "window")
		default:
			length = d.statelessFrom(at)
			fault = p.bindStateless(d, at, length)
		}
		at += length
	}
	if fault != nil {
		return nil, fault
	}
	if p.window == nil {
		p.bindWriter()
	}
	return p, nil
}

// statelessFrom counts the stateless steps in a row.
func (d Derive) statelessFrom(at int) (length int) {
	for at+length < len(d.Steps) && d.Steps[at+length].stateless() {
		length++
	}
	return length
}

func (p *plan) setColumns(columns []cdc.Column) *Fault {
	p.columns = slices.Clone(columns)
	for i := range p.columns {
		p.columns[i].ID, p.columns[i].Default = cdc.FirstColumnID+i, ""
	}
	return checkDistinct(namesOf(p.columns))
}

func (p *plan) bindStateless(d Derive, first, length int) *Fault {
	if length == 0 {
		return nil
	}
	var list []steps.Step
	for _, step := range d.Steps[first : first+length] {
		list = append(list, step.Step)
	}
	bound, err := steps.Bind(list, &cdc.Schema{Columns: p.columns}, nil)
	if fault, ok := errors.AsType[*steps.Fault](err); ok {
		return faultOf(err).at("steps", strconv.Itoa(first+fault.Step), fault.Key)
	}
	if t := (&transformer{bound, first}); p.window != nil {
		p.window.after = t
	} else {
		p.operators = append(p.operators, t)
	}
	var columns []cdc.Column
	for _, c := range bound.Columns {
		columns = append(columns, cdc.Column{Name: c.Name, Type: c.Type})
	}
	return p.setColumns(columns).at("steps", strconv.Itoa(first))
}

// find returns the place of a column, by the rules and with the advice of package steps.
func find(columns []cdc.Column, name string) (int, *Fault) {
	schema := &cdc.Schema{Columns: columns}
	bound, err := steps.Bind([]steps.Step{{Filter: "row[" + strconv.Quote(name) + "] == null"}}, schema, nil)
	if err != nil {
		return 0, faultOf(err)
	}
	return schema.Index(bound.Names[name]), nil
}

// findKey returns the places and the types of columns that are to be compared.
func findKey(columns []cdc.Column, names []string) (places []int, types []cdc.Type, _ *Fault) {
	for _, name := range names {
		place, fault := find(columns, name)
		if fault == nil && columns[place].Type.Nested() {
			fault = faultf("use flatten, or cast it to string", "the column %q is of type %s, which cannot be a key", name, columns[place].Type)
		}
		if fault != nil {
			return nil, nil, fault
		}
		places, types = append(places, place), append(types, columns[place].Type)
	}
	return places, types, nil
}

func (p *plan) follows(r *run) *Fault {
	for _, op := range p.operators {
		if op, keeps := op.(keeper); keeps {
			if fault := op.follows(r); fault != nil {
				return fault
			}
		}
	}
	return nil
}

// retyped is the fault of a step whose state holds values of another type.
func retyped(step int, what string, earlier, now cdc.Type) *Fault {
	return faultf("cast the column in an earlier step, which starts this step's state afresh",
		"%s is of type %s now, and the state has it as %s", what, now, earlier).at("steps", strconv.Itoa(step))
}

func isOwn(name string) bool { return strings.HasPrefix(strings.ToLower(name), cdc.ReservedPrefix) }
