package declared

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/steps"
)

// Names holds, by table, the id of the column that each name in a contract was resolved to.
type Names map[cdc.TableName]map[string]int

// Contract is rules bound to a schema. It is not changed once it is made, and is safe for concurrent use.
type Contract struct {
	// Names is to be stored, and given to the next compilation of the same rules.
	Names Names
	// Unfit has the rules that [CompileFitting] could not bind.
	Unfit []*Fault

	table  cdc.TableName
	schema *cdc.Schema
	rules  []bound
}

// bound is a rule with its columns found.
type bound struct {
	Rule
	// places are the columns that it reads, and columns their names.
	places  []int
	columns []string
	// complaint says what is wrong with a row that breaks it.
	complaint string
	// scan is set if a row can be judged alone, and target if it takes other rows.
	scan   scan
	target *target
	// failsAll says that it could not be bound, and that every row breaks it.
	failsAll bool
}

// target is the columns in which a rule looks for a row's values.
type target struct {
	Projection
	places []int
}

type compiler struct {
	*Contract
	schemas map[cdc.TableName]*cdc.Schema
	pinned  Names
}

// Compile binds a table's rules to schemas. Its error is a [*Fault].
func Compile(config Config, table cdc.TableName, schemas map[cdc.TableName]*cdc.Schema, names Names) (*Contract, error) {
	contract, err := CompileFitting(config, table, schemas, names)
	if err == nil && len(contract.Unfit) > 0 {
		return nil, contract.Unfit[0]
	}
	return contract, err
}

// CompileFitting is [Compile], but for a rule that does not suit the schemas: that is listed in Unfit, and judges nothing.
func CompileFitting(config Config, table cdc.TableName, schemas map[cdc.TableName]*cdc.Schema, names Names) (*Contract, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	c := compiler{&Contract{Names: Names{}, table: table, schema: schemas[table]}, schemas, names}
	if c.schema == nil {
		return nil, faultf("", "put the contract on a table that the pipeline fills", "there is no table %s", table)
	}
	for i, rule := range config.Rules {
		b := bound{Rule: rule}
		if fault := c.bind(&b); fault != nil {
			fault.Rule, fault.Key = i, rule.keys()[0]
			c.Unfit, b = append(c.Unfit, fault), bound{Rule: Rule{Name: rule.Name, Action: rule.Action}, complaint: fault.Cause}
		}
		c.rules = append(c.rules, b)
	}
	return c.Contract, nil
}

// FailAll has every row break one of the rules in Unfit. It is called before the contract is shared.
func (c *Contract) FailAll(rule int) { c.rules[rule].failsAll = true }

// Only returns the contract with some of its rules. They keep their numbers.
func (c *Contract) Only(wanted func(rule int) bool) *Contract {
	part := *c
	part.rules = make([]bound, len(c.rules))
	for i := range c.rules {
		if wanted(i) {
			part.rules[i] = c.rules[i]
		}
	}
	return &part
}

func (c *compiler) bind(b *bound) (fault *Fault) {
	if b.Check != "" {
		return c.condition(b)
	}
	entry, names := b.subject()
	if b.places, fault = c.find(c.table, entry, names); fault != nil {
		return fault
	}
	b.columns = c.namesAt(b.places)
	subject := strings.Join(b.columns, ", ")
	var of cdc.Type
	for _, place := range b.places {
		if of = c.schema.Columns[place].Type; of.Nested() && b.Required == "" {
			return faultf(entry, "flatten it first, or write a check", "the column %q is of type %s, which holds other values", c.schema.Columns[place].Name, of)
		}
	}
	switch {
	case b.Required != "":
		b.complaint, b.scan = subject+" is null", nulls
	case b.Range != nil:
		b.complaint = subject + " is not " + b.Range.String()
		b.scan, fault = outside(b.Range, of)
	case b.Set != nil:
		b.complaint = subject + " is none of the listed values"
		b.scan, fault = unlisted(b.Set.Values, of)
	case b.Pattern != nil:
		if of.Kind != cdc.String {
			return faultf(entry, "cast it first, or write a check with matches(string(x), …)", "the column %q is of type %s, not string", subject, of)
		}
		b.complaint, b.scan = subject+" does not match the pattern", unmatched(regexp.MustCompile(b.Pattern.Matches))
	case b.Freshness != nil:
		if len(b.places) > 0 && !isTime(of) {
			return faultf(entry, "use parse_time first", "the column %q is of type %s, which is not a time", subject, of)
		}
	case b.Reference != nil:
		b.complaint = subject + " refers to no row of " + b.Reference.Table
		return c.reference(b)
	case slices.ContainsFunc(c.schema.Columns, func(c cdc.Column) bool { return c.Name == cdc.ReservedPrefix+"op" }):
		return faultf("", "use mode mirror or soft-delete", "a history has a row for each change, so no value is unique in it")
	default:
		b.complaint = "another row has the same " + subject
		own := c.targetAt(c.table, b.places, ForUnique)
		// No two rows share a key, so there is nothing to look up.
		if !upserts(c.schema) || slices.ContainsFunc(c.schema.Key, func(id int) bool { return !slices.Contains(own.Columns, id) }) {
			b.target = own
		}
	}
	return fault
}

// subject returns the columns that a rule other than a check names, and the entry that does.
func (r *Rule) subject() (entry string, names []string) {
	switch {
	case r.Required != "":
		return "", []string{r.Required}
	case r.Range != nil:
		return "column", []string{r.Range.Column}
	case r.Set != nil:
		return "column", []string{r.Set.Column}
	case r.Pattern != nil:
		return "column", []string{r.Pattern.Column}
	case r.Freshness != nil && r.Freshness.Column != "":
		return "column", []string{r.Freshness.Column}
	case r.Reference != nil:
		return "columns", r.Reference.Columns
	}
	return "", r.Unique
}

func (c *compiler) reference(b *bound) *Fault {
	table, _ := cdc.ParseTableName(b.Reference.Table) // It has been validated.
	if c.schemas[table] == nil {
		return &Fault{Entry: "table", Cause: fmt.Sprint("there is no table ", table), Remedy: "name a table that the pipeline fills, as the lake names it", Absent: true}
	}
	places, fault := c.find(table, "to", b.Reference.To)
	if fault != nil {
		return fault
	}
	for i, place := range places {
		from, to := c.schema.Columns[b.places[i]], c.schemas[table].Columns[place]
		if from.Type != to.Type && !from.Type.WidensTo(to.Type) && !to.Type.WidensTo(from.Type) {
			return faultf("to", "cast one of them", "%q is of type %s, and %q of %s is of type %s", from.Name, from.Type, to.Name, table, to.Type)
		}
	}
	if b.target = c.targetAt(table, places, ForOthers); table == c.table {
		b.target.Use = ForItself
	}
	return nil
}

// find returns the places of some columns of a table. A step reads each, so that names mean the same in both.
func (c *compiler) find(table cdc.TableName, entry string, names []string) (places []int, _ *Fault) {
	for _, name := range names {
		plan, fault := c.read(table, entry, "row["+strconv.Quote(name)+"] == null")
		if fault != nil {
			return nil, fault
		}
		place := c.schemas[table].Index(plan.Names[name])
		if slices.Contains(places, place) {
			return nil, faultf(entry, "name it once", "the rule names the column %q twice", name)
		}
		places = append(places, place)
	}
	return places, nil
}

// read checks a condition on a table's rows, and notes the names in it.
func (c *compiler) read(table cdc.TableName, entry, condition string) (*steps.Plan, *Fault) {
	plan, err := steps.Bind([]steps.Step{{Filter: condition}}, c.schemas[table], c.pinned[table])
	if err != nil {
		return nil, faultOf(entry, err)
	}
	if c.Names[table] == nil {
		c.Names[table] = map[string]int{}
	}
	maps.Copy(c.Names[table], plan.Names)
	return plan, nil
}

func (c *compiler) namesAt(places []int) (names []string) {
	for _, place := range places {
		names = append(names, c.schema.Columns[place].Name)
	}
	return names
}

func (c *compiler) targetAt(table cdc.TableName, places []int, use Use) *target {
	t := &target{Projection{Table: table, Use: use}, places}
	for _, place := range places {
		t.Columns = append(t.Columns, c.schemas[table].Columns[place].ID)
	}
	return t
}

func isTime(t cdc.Type) bool {
	return t.Kind == cdc.Date || t.Kind == cdc.Timestamp || t.Kind == cdc.TimestampTZ
}
