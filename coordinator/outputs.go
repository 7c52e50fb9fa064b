package coordinator

import (
	"maps"
	"slices"
	"strings"

	"github.com/weir/weir/cdc"
	"github.com/weir/weir/cdc/mysql"
	"github.com/weir/weir/cdc/output"
	"github.com/weir/weir/coordinator/internal/relay"
	"github.com/weir/weir/lake"
	"github.com/weir/weir/lineage"
)

func (p Pipeline) relayed() relay.Version {
	return relay.Version{ID: versionOf(p.spec), Outputs: p.Outputs, Declared: p.declaredColumns, Exposed: p.exposedInLake, Reads: p.readsTopic}
}

// exposedInLake returns the tables, with those that they are routed to, whose rows hold values that the version conceals.
func (p Pipeline) exposedInLake(warehouse *lake.Lake, at *lineage.Checkpoint) (tables []cdc.TableName, _ error) {
	exposed, err := exposedAt(warehouse, at, p)
	if err != nil || len(exposed) == 0 {
		return nil, err
	}
	rebuild, err := p.rebuildAt(warehouse, at)
	if err != nil {
		return nil, err
	}
	for _, table := range rebuild.Tables() {
		if slices.Contains(exposed, table.Name) {
			tables = append(tables, table.Into...)
		}
	}
	return append(tables, exposed...), nil
}

// readsTopic can tell that two clusters are one only by a broker that both lists name.
func (p Pipeline) readsTopic(to output.Config, topic string) bool {
	brokers := func(list []string) []string {
		return strings.Fields(strings.ReplaceAll(strings.Join(list, ","), ",", " "))
	}
	return slices.ContainsFunc(p.partsOf(kafkaKind), func(part Pipeline) bool {
		from := part.Source.Stream.Kafka
		shared := slices.ContainsFunc(brokers(from.Brokers), func(broker string) bool { return slices.Contains(brokers(to.Kafka.Brokers), broker) })
		return shared && from.CheckOutlet(topic) != nil
	})
}

// declaredColumns returns what MySQL's definitions say of the lake's tables, as far as that is still true after the rules and steps.
func (p Pipeline) declaredColumns(at cdc.Bookmark) (map[cdc.TableName][]cdc.Declared, error) {
	program, err := p.program()
	if err != nil {
		return nil, err
	}
	rules, tables := p.keylessRules(), map[cdc.TableName][]cdc.Declared{}
	for _, part := range p.partsOf(mysqlKind) {
		var own map[cdc.TableName][]cdc.Declared
		var unread error
		// The only other error is that of a source which had not begun by then.
		_, _ = editSource(at, part.sourceName, func(inner cdc.Bookmark) (cdc.Bookmark, error) {
			own, unread = mysql.Declared(inner)
			return inner, nil
		})
		if unread != nil {
			return nil, unread
		}
		for _, name := range slices.SortedFunc(maps.Keys(own), cdc.TableName.Compare) {
			treatment, err := rules.Treatment(name)
			if err != nil {
				return nil, err
			}
			if tables[treatment.Into] = own[name]; !treatment.Verbatim {
				tables[treatment.Into] = slices.DeleteFunc(own[name], func(d cdc.Declared) bool { return rules.Conceals(d.Column.Name) })
			}
			if !treatment.Verbatim || program.Steps != nil && len(program.Steps(treatment.Into)) > 0 {
				for i := range tables[treatment.Into] {
					tables[treatment.Into][i].Changed = true
				}
			}
		}
	}
	return tables, nil
}
